// The host C++ API: objects that own the job, symmetric memory and teams, and that throw.
//
//   heddle::host::Session session;
//   cudaSetDevice(session.local_rank());
//   heddle::host::Buffer<float> data(1024);
//   heddle::host::Team evens = heddle::host::Team::world().split(0, 2, (session.n_pes() + 1) / 2);
//   if (evens) evens.reduce(data.data(), data.data(), data.size(), heddle::host::Reduction::sum(), stream);
//
// Making and destroying any of them is collective, so all PEs must do it in the same order. They mix freely
// with the NVSHMEM calls. While an exception unwinds, destructors wait for nobody: they take effect in the
// next call that needs the GPU, or after three seconds. Needs C++17 and no CUDA compiler.
#pragma once

#include <heddle/abi/hide_macros.h>
// The program's macros do not reach what follows.

#include <array>
#include <cstddef>
#include <heddle/abi/call.hpp>
#include <heddle/host/experts.hpp>
#include <heddle/host/team.hpp>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>

#pragma GCC visibility push(default)
namespace heddle::host {

/// A failure of a collective call is thrown on all of its PEs.
class Exception : public std::runtime_error {
 public:
  Exception(int status, const std::string& message) : std::runtime_error(message), status_(status) {}
  /// An NVSHMEMX_ERROR_* code.
  [[nodiscard]] int status() const noexcept { return status_; }

 private:
  int status_;
};

/// Lets processes find each other with no launcher. One makes it and sends the bytes to the others.
struct UniqueId {
  std::array<char, 124> bytes;

  static UniqueId make();
};

/// One init and its finalize. Sessions nest; buffers and teams must go before the last one does.
class Session {
 public:
  /// Joins the job that the launcher started, or makes this process a job of one.
  Session();
  Session(const UniqueId& id, int rank, int size);
  /// `communicator` is an MPI_Comm, whose ranks become the PEs.
  template <class Communicator>
  static Session from_mpi(const Communicator& communicator) {
    return Session(static_cast<const void*>(&communicator));
  }
  ~Session();
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  [[nodiscard]] int my_pe() const;
  [[nodiscard]] int n_pes() const;
  /// The rank among this node's PEs, by which a program usually chooses its GPU.
  [[nodiscard]] int local_rank() const;

 private:
  explicit Session(const void* mpi_communicator);
};

/// The last collective that this PE entered on the team's first channel, with the route and algorithm it
/// took. The kernel that made it must have finished.
abi::Call last_call(int team);

namespace buffers {
void* allocate(size_t count, size_t element_bytes, size_t alignment);
void release(void* block) noexcept;
void* on_peer(const void* block, int pe);
void* multicast(const void* block, size_t bytes, int team);
}  // namespace buffers

}  // namespace heddle::host
#pragma GCC visibility pop

namespace heddle::host {

/// An array in the symmetric heap, all zero at first. Its pointers are device addresses.
template <class T>
class Buffer {
  static_assert(std::is_trivially_destructible_v<T>, "a Buffer runs no constructors or destructors");

 public:
  Buffer() = default;
  explicit Buffer(size_t count)
      : data_(static_cast<T*>(buffers::allocate(count, sizeof(T), alignof(T)))), size_(count) {}
  Buffer(Buffer&& other) noexcept
      : data_(std::exchange(other.data_, nullptr)), size_(std::exchange(other.size_, 0)) {}
  Buffer& operator=(Buffer other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~Buffer() { buffers::release(data_); }

  [[nodiscard]] T* data() const { return data_; }
  [[nodiscard]] size_t size() const { return size_; }
  [[nodiscard]] size_t size_bytes() const { return size_ * sizeof(T); }
  /// The copy on a world PE, or null if this PE does not map it.
  [[nodiscard]] T* on(int pe) const { return static_cast<T*>(buffers::on_peer(data_, pe)); }
  /// The team's multicast address, or null if its multicast object does not cover the whole buffer.
  [[nodiscard]] T* multicast(const Team& team) const {
    return static_cast<T*>(buffers::multicast(data_, size_bytes(), team.handle()));
  }

 private:
  T* data_ = nullptr;
  size_t size_ = 0;
};

}  // namespace heddle::host

// The program's macros hold again from here on.
#include <heddle/abi/restore_macros.h>
