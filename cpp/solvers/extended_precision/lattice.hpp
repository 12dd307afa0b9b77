#pragma once

#include "problem/data_term.hpp"

namespace swiftmargin::extended_precision {

/// Approximates a closest vector. Returns an integer combination of the columns of `basis`, such
/// that the same combination of the columns of `images` is near `target`. Column j of `images`
/// is the image of column j of `basis` under a linear map.
///
/// It replaces `basis` by one whose images are LLL-reduced (Lenstra, Lenstra and Lovasz, 1982), and
/// then applies the nearest plane algorithm (Babai, 1986). Both run in float64, so `images` must be
/// within a factor of about 1e6 of a reduced basis.
[[nodiscard]] Vector find_closest_vector(Eigen::MatrixXd& basis, const Eigen::MatrixXd& images,
                                         const Vector& target, const Executor& executor);

}  // namespace swiftmargin::extended_precision
