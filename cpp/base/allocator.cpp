#include "base/allocator.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <new>

namespace swiftmargin {
namespace {

constexpr std::align_val_t kCacheLineAlignment{64};
constexpr std::size_t kHugePageBytes = std::size_t{2} << 20U;

/// Whether a block of this size comes from mmap instead of the heap.
bool is_mapped(std::size_t size) { return size >= 2 * kHugePageBytes; }

/// The kernel aligns a mapping of whole huge pages, and can remap it without splitting them.
std::size_t round_up_to_huge_pages(std::size_t size) {
  return (size + kHugePageBytes - 1) / kHugePageBytes * kHugePageBytes;
}

void* check_allocation(void* block, std::size_t size) {
  if (block == nullptr || block == MAP_FAILED) throw OutOfMemoryError(static_cast<double>(size));
  return block;
}

}  // namespace

void* allocate_uninitialized(std::size_t size) {
  if (size == 0) return nullptr;
  if (!is_mapped(size)) {
    return check_allocation(::operator new(size, kCacheLineAlignment, std::nothrow), size);
  }
  const std::size_t mapped_size = round_up_to_huge_pages(size);
  void* block = check_allocation(
      mmap(nullptr, mapped_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), size);
#ifdef MADV_HUGEPAGE
  madvise(block, mapped_size, MADV_HUGEPAGE);
#endif
  return block;
}

void* allocate_zeroed(std::size_t size) {
  void* block = allocate_uninitialized(size);
  // An anonymous mapping is already zero.
  if (block != nullptr && !is_mapped(size)) std::memset(block, 0, size);
  return block;
}

void* reallocate(void* block, std::size_t used_size, std::size_t old_size, std::size_t new_size) {
#ifdef MREMAP_MAYMOVE
  if (is_mapped(old_size) && is_mapped(new_size)) {
    return check_allocation(mremap(block, round_up_to_huge_pages(old_size),
                                   round_up_to_huge_pages(new_size), MREMAP_MAYMOVE),
                            new_size);
  }
#endif
  void* new_block = allocate_uninitialized(new_size);
  if (block != nullptr && new_block != nullptr) {
    std::memcpy(new_block, block, std::min(used_size, new_size));
  }
  deallocate(block, old_size);
  return new_block;
}

void deallocate(void* block, std::size_t size) noexcept {
  if (is_mapped(size)) {
    munmap(block, round_up_to_huge_pages(size));
  } else {
    ::operator delete(block, kCacheLineAlignment);
  }
}

}  // namespace swiftmargin
