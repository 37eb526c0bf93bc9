// Device buffers with poison inside and guard bytes around.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

namespace heddle::test {

/// Making and destroying a symmetric buffer is collective over the whole job.
enum class Memory : uint8_t { symmetric, local };

inline constexpr unsigned char kPoison = 0xa5;
inline constexpr size_t kGuardBytes = 256;

/// Blocking copies. They wait for no stream but the default one.
void upload(void* device, const void* host, size_t bytes);
void download(void* host, const void* device, size_t bytes);

class GuardedBytes {
 public:
  /// The data starts `offset` bytes after a 256-byte boundary. On return a symmetric buffer is ready on all
  /// PEs.
  GuardedBytes(Memory memory, size_t bytes, size_t offset = 0);

  [[nodiscard]] char* data() const { return base_.get() + front_; }
  [[nodiscard]] size_t size() const { return bytes_; }
  /// Fills the data and the guards with kPoison, on this PE only.
  void poison() const;
  [[nodiscard]] bool guards_intact() const;

 private:
  size_t front_;
  size_t bytes_;
  std::unique_ptr<char, void (*)(char*)> base_;
};

template <class T>
class Buffer {
 public:
  /// `offset` counts elements.
  Buffer(Memory memory, size_t count, size_t offset = 0)
      : bytes_(memory, count * sizeof(T), offset * sizeof(T)) {}

  [[nodiscard]] T* data() const { return reinterpret_cast<T*>(bytes_.data()); }
  [[nodiscard]] size_t size() const { return bytes_.size() / sizeof(T); }
  void write(const std::vector<T>& values) const { upload(data(), values.data(), values.size() * sizeof(T)); }
  [[nodiscard]] std::vector<T> read() const {
    std::vector<T> values(size());
    download(values.data(), data(), bytes_.size());
    return values;
  }
  void poison() const { bytes_.poison(); }
  [[nodiscard]] bool guards_intact() const { return bytes_.guards_intact(); }

 private:
  GuardedBytes bytes_;
};

}  // namespace heddle::test
