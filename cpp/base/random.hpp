#pragma once

#include <cstdint>
#include <span>
#include <utility>

#include "base/index.hpp"

namespace swiftmargin {

/// SplitMix64 (Steele, Lea and Flood, 2014). Unlike the standard distributions, its output is the
/// same with every compiler, and its state is one integer, which a model file can store.
class Random {
 public:
  explicit Random(std::uint64_t state) : state_(state) {}

  [[nodiscard]] std::uint64_t state() const { return state_; }

  std::uint64_t draw_bits() {
    std::uint64_t mixed = state_ += 0x9e3779b97f4a7c15ULL;
    mixed = (mixed ^ (mixed >> 30U)) * 0xbf58476d1ce4e5b9ULL;
    mixed = (mixed ^ (mixed >> 27U)) * 0x94d049bb133111ebULL;
    return mixed ^ (mixed >> 31U);
  }

  /// Uniform on [0, bound), with a bias below bound / 2^64.
  Index draw_index(Index bound) {
    return static_cast<Index>((static_cast<__uint128_t>(draw_bits()) * bound) >> 64U);
  }

  /// Fisher-Yates shuffle.
  void shuffle(std::span<Index> items) {
    for (Index last = std::ssize(items) - 1; last > 0; --last) {
      std::swap(items[last], items[draw_index(last + 1)]);
    }
  }

 private:
  std::uint64_t state_;
};

}  // namespace swiftmargin
