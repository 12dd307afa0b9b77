#pragma once

#include <cstddef>
#include <limits>
#include <vector>

#include "base/errors.hpp"

// The allocator for every large array. Blocks are aligned to a cache line, and large blocks use
// huge pages, which avoid most TLB misses of random access. Sizes are in bytes, a size of 0
// corresponds to nullptr, and a failure throws OutOfMemoryError.
namespace swiftmargin {

[[nodiscard]] void* allocate_uninitialized(std::size_t size);

/// The pages of a large block use no physical memory until they are first written.
[[nodiscard]] void* allocate_zeroed(std::size_t size);

/// Like realloc, but preserves only the first `used_size` bytes, and frees the block if `new_size`
/// is 0. On Linux a large block is remapped, not copied. After a failure `block` is still valid.
[[nodiscard]] void* reallocate(void* block, std::size_t used_size, std::size_t old_size,
                               std::size_t new_size);

/// `size` must be the size with which `block` was allocated.
void deallocate(void* block, std::size_t size) noexcept;

/// Returns count * sizeof(T). Throws OutOfMemoryError if that overflows.
template <class T>
[[nodiscard]] std::size_t compute_byte_count(std::size_t count) {
  if (count > std::numeric_limits<std::ptrdiff_t>::max() / sizeof(T)) {
    throw OutOfMemoryError(static_cast<double>(count) * sizeof(T));
  }
  return count * sizeof(T);
}

/// Adapts the functions above to standard containers.
template <class T>
struct AlignedAllocator {
  using value_type = T;

  AlignedAllocator() = default;
  template <class Other>
  AlignedAllocator(const AlignedAllocator<Other>& /*other*/) noexcept {}

  [[nodiscard]] static T* allocate(std::size_t count) {
    return static_cast<T*>(allocate_uninitialized(compute_byte_count<T>(count)));
  }
  static void deallocate(T* values, std::size_t count) noexcept {
    swiftmargin::deallocate(values, count * sizeof(T));
  }
  bool operator==(const AlignedAllocator&) const = default;
};

/// A resizable, copyable array with one element per row or column. See also Buffer.
template <class T>
using AlignedVector = std::vector<T, AlignedAllocator<T>>;

}  // namespace swiftmargin
