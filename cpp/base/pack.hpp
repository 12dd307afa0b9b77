#pragma once

#include <Eigen/Core>
#include <span>
#include <type_traits>

namespace swiftmargin {

/// A fixed-width SIMD vector. Its lanes hold the classes of one row, or consecutive rows.
template <int kLanes, class Scalar = double>
using Pack = Eigen::Array<Scalar, kLanes, 1>;

/// Converts each lane to `To`. Eigen's cast() does not vectorize this conversion.
template <class To, class From, int kLanes>
[[nodiscard, gnu::always_inline]] inline Pack<kLanes, To> convert(const Pack<kLanes, From>& pack) {
  if constexpr (std::is_same_v<To, From>) {
    return pack;
  } else {
    Pack<kLanes, To> result;
#pragma omp simd
    for (int lane = 0; lane < kLanes; ++lane)
      result.data()[lane] = static_cast<To>(pack.data()[lane]);
    return result;
  }
}

/// Views a vector of doubles as the single-lane packs that the row kernels take.
inline const Pack<1>* as_packs(const double* values) {
  return reinterpret_cast<const Pack<1>*>(values);
}
inline Pack<1>* as_packs(double* values) { return reinterpret_cast<Pack<1>*>(values); }

inline std::span<double> as_span(Eigen::VectorXd& vector) {
  return {vector.data(), static_cast<std::size_t>(vector.size())};
}

}  // namespace swiftmargin
