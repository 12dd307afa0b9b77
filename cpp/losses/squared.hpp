#pragma once

#include "losses/squared_epsilon_insensitive.hpp"

namespace swiftmargin {

/// l(s, y) = (y - s)^2: the case epsilon = 0.
struct Squared : SquaredEpsilonInsensitive {
  static constexpr LossInfo kInfo{.name = "squared",
                                  .is_translation_invariant = true,
                                  .has_constant_curvature = true,
                                  .paper_scale = 0.5};
};

}  // namespace swiftmargin
