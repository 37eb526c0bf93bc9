// Teams on the host, and how their members communicate on streams.
#pragma once

#include <heddle/abi/type_of.hpp>
#include <heddle/host/calls.hpp>
#include <type_traits>
#include <utility>

#pragma GCC visibility push(default)
namespace heddle::host {

/// A team, or nothing on a PE that is no member. Those that a split made are destroyed with the object.
class Team {
 public:
  Team() = default;
  Team(Team&& other) noexcept : handle_(std::exchange(other.handle_, kNone)), owns_(other.owns_) {}
  Team& operator=(Team other) noexcept {
    std::swap(handle_, other.handle_);
    std::swap(owns_, other.owns_);
    return *this;
  }
  ~Team();

  static Team world();
  /// The PEs that this one reaches with loads and stores.
  static Team shared();
  static Team node();
  /// An nvshmem_team_t, which outlives the object.
  static Team borrow(int handle) { return Team(handle, false); }

  /// The ranks `start`, `start + stride` and so on. Members may ask for different, disjoint teams at once.
  /// The team takes the most `mailbox_bytes` that a member asks for, if that is more than the default.
  [[nodiscard]] Team split(int start, int stride, int size, size_t mailbox_bytes = 0) const;
  /// This PE's row and column, with the members laid out in rows of `row_length`.
  [[nodiscard]] std::pair<Team, Team> split_2d(int row_length, size_t mailbox_bytes = 0) const;

  explicit operator bool() const { return handle_ != kNone; }
  /// The nvshmem_team_t, from which kernels make a heddle::Team.
  [[nodiscard]] int handle() const { return handle_; }
  [[nodiscard]] int rank() const;
  [[nodiscard]] int size() const;
  /// The world PE of a member.
  [[nodiscard]] int pe(int rank) const;

  // Collectives. Each is one kernel launch, returns at once, can be captured, and does what the kernels' call
  // of the same name does. A team's calls take effect in the order in which the host made them, on whichever
  // streams. A buffer is any memory that a kernel reaches. Symmetric ones spare a large call a copy; each
  // side is symmetric on all members or on none.

  void sync(OnStream on) const { calls::collective("heddle::host::Team::sync", {Kind::sync, handle_}, on); }
  void barrier(OnStream on) const {
    calls::collective("heddle::host::Team::barrier", {Kind::barrier, handle_}, on);
  }

  /// Every member gets the result. T is an integer, or a float of 8 to 64 bits.
  template <class T>
  void reduce(T* dst, const T* src, size_t count, Reduction reduction, OnStream on) const {
    calls::collective("heddle::host::Team::reduce", typed(Kind::reduce, dst, src, count, reduction), on);
  }
  /// Only `root` does, and the others' `dst` may be null.
  template <class T>
  void reduce_to_root(T* dst, const T* src, size_t count, int root, Reduction reduction, OnStream on) const {
    calls::collective("heddle::host::Team::reduce_to_root",
                      typed(Kind::reduce_to_root, dst, src, count, reduction, root), on);
  }
  /// Member j gets the result of block j, of `count` elements.
  template <class T>
  void reducescatter(T* dst, const T* src, size_t count, Reduction reduction, OnStream on) const {
    calls::collective("heddle::host::Team::reducescatter",
                      typed(Kind::reducescatter, dst, src, count, reduction), on);
  }

  /// A sum, then a residual and an RMSNorm, as NormRows describes. The members agree on the type, the tokens
  /// and the hidden size. With an even one, `rows.in` is aligned to 4 bytes.
  template <class T>
  void all_reduce_norm(const NormRows<T>& rows, OnStream on) const {
    static_assert(type_of<T> == abi::Type::bf16 || type_of<T> == abi::Type::f16,
                  "rows are __nv_bfloat16 or __half");
    using Bits = uint16_t;
    calls::all_reduce_norm("heddle::host::Team::all_reduce_norm", handle_, type_of<T>,
                           {reinterpret_cast<const Bits*>(rows.in), reinterpret_cast<Bits*>(rows.residual),
                            reinterpret_cast<const Bits*>(rows.weight), reinterpret_cast<Bits*>(rows.out),
                            rows.tokens, rows.hidden, rows.epsilon, rows.quantized, rows.scales},
                           on);
  }

  /// Here and below T is any trivially copyable type, or void to count bytes.
  template <class T>
  void broadcast(T* dst, const T* src, size_t count, int root, OnStream on) const {
    calls::collective("heddle::host::Team::broadcast", typed(Kind::broadcast, dst, src, count, kCopy, root),
                      on);
  }
  template <class T>
  void fcollect(T* dst, const T* src, size_t count, OnStream on) const {
    calls::collective("heddle::host::Team::fcollect", typed(Kind::fcollect, dst, src, count), on);
  }
  template <class T>
  void alltoall(T* dst, const T* src, size_t count, OnStream on) const {
    calls::collective("heddle::host::Team::alltoall", typed(Kind::alltoall, dst, src, count), on);
  }
  /// For elements of 1, 2, 4 or 8 bytes, aligned to their size.
  template <class T>
  void alltoalls(T* dst, const T* src, ptrdiff_t dst_stride, ptrdiff_t src_stride, size_t count,
                 OnStream on) const {
    calls::Collective call = typed(Kind::alltoalls, dst, src, count);
    call.dst_stride = dst_stride;
    call.src_stride = src_stride;
    calls::collective("heddle::host::Team::alltoalls", call, on);
  }
  /// The counts stay on the device. `capacity` is what `dst` holds, and the same on all members.
  template <class T, class Count>
  void alltoallv(T* dst, size_t capacity, const T* src, Splits<Count> splits, OnStream on) const {
    static_assert(std::is_integral_v<Count> && (sizeof(Count) == 4 || sizeof(Count) == 8),
                  "counts are integers of 32 or 64 bits");
    calls::Collective call = typed(Kind::alltoallv, dst, src, capacity);
    call.splits = {splits.send_counts, splits.send_offsets, splits.received_counts, splits.received_offsets};
    call.split_bytes = sizeof(Count);
    calls::collective("heddle::host::Team::alltoallv", call, on);
  }

  // Matched transfers, between any memory that kernels reach. A PE's k-th send to another pairs with the k-th
  // receive from it there, which must be of the same team and as many bytes. A send may hold up its stream
  // until that receive runs, so PEs that send to each other in a ring use `send_receive`.

  template <class T>
  void send(const T* src, size_t count, int to, CUstream_st* stream) const {
    const calls::Message sent = message(src, count, to);
    calls::exchange("heddle::host::Team::send", handle_, &sent, nullptr, stream);
  }
  template <class T>
  void receive(T* dst, size_t count, int from, CUstream_st* stream) const {
    const calls::Message received = message(dst, count, from);
    calls::exchange("heddle::host::Team::receive", handle_, nullptr, &received, stream);
  }
  /// Both side by side, between buffers that lie apart.
  template <class T, class U>
  void send_receive(const T* src, size_t send_count, int to, U* dst, size_t receive_count, int from,
                    CUstream_st* stream) const {
    const calls::Message sent = message(src, send_count, to);
    const calls::Message received = message(dst, receive_count, from);
    calls::exchange("heddle::host::Team::send_receive", handle_, &sent, &received, stream);
  }

  // One-sided calls, in the order of their stream. The side on member `rank`, and a signal, are symmetric.

  template <class T>
  void put(T* dst, const T* src, size_t count, int rank, CUstream_st* stream) const {
    calls::copy("heddle::host::Team::put", handle_, {Kind::put, dst, src, count, kBytesOf<T>, rank}, stream);
  }
  template <class T>
  void get(T* dst, const T* src, size_t count, int rank, CUstream_st* stream) const {
    calls::copy("heddle::host::Team::get", handle_, {Kind::get, dst, src, count, kBytesOf<T>, rank}, stream);
  }

  struct Signal : calls::Signal {
    static Signal set(uint64_t* address, uint64_t value) { return {{address, value, false}}; }
    static Signal add(uint64_t* address, uint64_t value) { return {{address, value, true}}; }
  };
  /// Whoever sees the signal sees the data.
  template <class T>
  void put_signal(T* dst, const T* src, size_t count, Signal signal, int rank, CUstream_st* stream) const {
    calls::copy("heddle::host::Team::put_signal", handle_,
                {Kind::put_signal, dst, src, count, kBytesOf<T>, rank, signal}, stream);
  }
  void send_signal(Signal signal, int rank, CUstream_st* stream) const {
    calls::copy("heddle::host::Team::send_signal", handle_,
                {Kind::put_signal, nullptr, nullptr, 0, 1, rank, signal}, stream);
  }
  /// Holds up the stream until this PE's signal has reached `value`.
  static void wait_signal(const uint64_t* signal, uint64_t value, CUstream_st* stream) {
    calls::wait_at_least("heddle::host::Team::wait_signal", signal, value, stream);
  }
  /// Holds up the stream until its earlier puts and signals have arrived, at any PE.
  static void quiet(CUstream_st* stream) { calls::quiet("heddle::host::Team::quiet", stream); }

 private:
  using Kind = abi::Kind;
  static constexpr int kNone = -1;
  static constexpr Reduction kCopy{abi::Operator::none};
  template <class T>
  static constexpr size_t kBytesOf = sizeof(std::conditional_t<std::is_void_v<T>, char, T>);

  explicit Team(int handle, bool owns = true) : handle_(handle), owns_(owns) {}

  template <class T>
  calls::Collective typed(Kind kind, T* dst, const T* src, size_t count, Reduction reduction = kCopy,
                          int root = 0) const {
    return {kind, handle_, dst, src, count, type_of<T>, kBytesOf<T>, reduction, root};
  }
  template <class T>
  static calls::Message message(const T* data, size_t count, int rank) {
    return {const_cast<T*>(data), count, kBytesOf<T>, rank};
  }

  int handle_ = kNone;
  bool owns_ = false;
};

}  // namespace heddle::host
#pragma GCC visibility pop
