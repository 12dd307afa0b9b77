#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace swiftmargin {

enum class TargetKind : std::uint8_t {
  kBinary,  ///< y is -1 or +1, and the loss depends on the margin y s only.
  kReal,
  kMulticlass,  ///< y is a class index, and the loss takes a vector with a score for each class.
};

/// The function of the expected target that the score estimates.
enum class Link : std::uint8_t { kIdentity, kLogit, kLog, kSoftmax };

/// The traits of a loss. Code outside this directory selects behavior by these, never by name.
struct LossInfo {
  std::string_view name;
  std::string_view parameter_name{};  ///< The estimator's option, or empty if there is none.
  std::string_view binary_name{};  ///< The scalar loss that replaces a vector loss for two classes.
  TargetKind target_kind = TargetKind::kReal;
  Link link = Link::kIdentity;
  bool is_smooth = true;                  ///< Whether the derivative is continuous.
  bool is_translation_invariant = false;  ///< Whether it depends on y - s only.
  bool has_sparse_duals = false;          ///< Whether many duals end at 0 or at a bound.
  bool has_constant_curvature = false;    ///< Whether l'' equals typical_curvature everywhere.
  double typical_curvature = 2.0;         ///< A representative l'', for cost estimates.
  double evaluation_work = 0.5;           ///< Per row, in the units of Executor.
  double paper_scale = 1.0;               ///< The factor that gives the loss of Vaswani et al.
};

/// Identifies a loss at run time. `visit_loss` in registry.hpp gives a scalar one's formulas.
struct Loss {
  int index = 0;  ///< In the registry.
  double parameter = 0.0;
};

[[nodiscard]] std::span<const LossInfo> get_loss_registry();

[[nodiscard]] inline const LossInfo& get_loss_info(const Loss& loss) {
  return get_loss_registry()[loss.index];
}

/// Throws std::invalid_argument if no loss has that name.
[[nodiscard]] Loss create_loss(std::string_view name, double parameter = 0.0);

/// Each l(score, target). Throws std::invalid_argument for a vector loss or unequal sizes.
[[nodiscard]] std::vector<double> compute_loss_values(const Loss& loss,
                                                      std::span<const double> scores,
                                                      std::span<const double> targets);

}  // namespace swiftmargin
