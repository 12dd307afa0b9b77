#pragma once

namespace swiftmargin {

/// How the intercept b enters the objective, to which it adds penalty b^2 / 2.
struct Intercept {
  bool is_fitted = false;
  double penalty = 0.0;  ///< 0 leaves it free; LIBLINEAR's bias feature B gives 1 / B^2.

  [[nodiscard]] bool is_free() const { return is_fitted && penalty == 0.0; }
};

}  // namespace swiftmargin
