#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "base/allocator.hpp"
#include "base/index.hpp"

namespace swiftmargin {

/// A fixed-size, zero-initialized, move-only array. All-zero bytes must be a valid T.
template <class T>
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(Index size)
      : block_(allocate_zeroed(compute_byte_count<T>(size)), Deleter{size * sizeof(T)}),
        size_(size) {}

  /// A non-owning view of `borrowed`.
  explicit Buffer(std::span<T> borrowed)
      : block_(borrowed.data(), Deleter{0}), size_(std::ssize(borrowed)) {}

  [[nodiscard]] Index size() const { return size_; }
  [[nodiscard]] T* data() { return static_cast<T*>(block_.get()); }
  [[nodiscard]] const T* data() const { return static_cast<const T*>(block_.get()); }
  [[nodiscard]] std::span<T> span() { return {data(), static_cast<std::size_t>(size_)}; }
  [[nodiscard]] std::span<const T> span() const {
    return {data(), static_cast<std::size_t>(size_)};
  }
  T& operator[](Index index) { return data()[index]; }
  const T& operator[](Index index) const { return data()[index]; }

 private:
  struct Deleter {
    std::size_t owned_bytes;  ///< 0 for borrowed memory.
    void operator()(void* block) const {
      if (owned_bytes > 0) deallocate(block, owned_bytes);
    }
  };

  std::unique_ptr<void, Deleter> block_;
  Index size_ = 0;
};

}  // namespace swiftmargin
