#include "base/allocator.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <numeric>

#include "base/buffer.hpp"

namespace swiftmargin {
namespace {

// Blocks of 4 MiB or more are memory-mapped.
constexpr Index kHeapCount = 1000;
constexpr Index kMappedCount = 600'000;

TEST(Allocator, BufferIsZeroedAndAligned) {
  // Each size occurs twice, so that the second block can reuse dirty memory.
  for (const Index count : {Index{0}, kHeapCount, kHeapCount, kMappedCount, kMappedCount}) {
    Buffer<double> buffer(count);
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(buffer.data()) % 64, 0U);
    EXPECT_EQ(std::ranges::count(buffer.span(), 0.0), count);
    std::ranges::fill(buffer.span(), 1.0);
  }
}

TEST(Allocator, BorrowedBufferAliasesItsSource) {
  std::vector<double> values(3);
  Buffer<double>{std::span(values)}[2] = 7.0;
  EXPECT_EQ(values[2], 7.0);
}

TEST(Allocator, VectorKeepsValuesWhileGrowing) {
  AlignedVector<Index> values;
  for (Index value = 0; value < kMappedCount; ++value) values.push_back(value);
  EXPECT_EQ(std::reduce(values.begin(), values.end()), kMappedCount * (kMappedCount - 1) / 2);
}

TEST(Allocator, ReallocatePreservesPrefix) {
  Index* values = nullptr;
  Index old_count = 0;
  for (const Index count : {kHeapCount, 2 * kHeapCount, kMappedCount, 3 * kMappedCount,
                            kMappedCount, kHeapCount, Index{0}}) {
    const std::size_t old_size = old_count * sizeof(Index);
    values = static_cast<Index*>(reallocate(values, old_size, old_size, count * sizeof(Index)));
    for (Index index = 0; index < std::min(old_count, count); ++index) {
      ASSERT_EQ(values[index], old_count + index);
    }
    std::iota(values, values + count, count);
    old_count = count;
  }
  EXPECT_EQ(values, nullptr);
}

TEST(Allocator, FailureStatesSize) {
  const auto get_message = [](Index count) -> std::string {
    try {
      const Buffer<double> buffer(count);
    } catch (const std::bad_alloc& error) {
      return error.what();
    }
    return "no exception";
  };
  EXPECT_EQ(get_message(Index{3} << 55), "Out of memory: cannot allocate 768 PiB.");
  // The byte count would wrap around to 0.
  EXPECT_EQ(get_message(Index{1} << 61), "Out of memory: cannot allocate 16 EiB.");
}

}  // namespace
}  // namespace swiftmargin
