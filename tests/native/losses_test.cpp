// Checks every formula of every registered loss against its value function alone.
#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <string>
#include <vector>

#include "losses/crammer_singer.hpp"
#include "losses/moreau_envelope.hpp"
#include "losses/multinomial.hpp"
#include "losses/registry.hpp"
#include "minimize.hpp"

namespace swiftmargin {
namespace {

// No score is within the finite-difference step of a kink, and no dual is that close to a bound.
constexpr std::array kScores{-7.13, -1.37, -0.61, 0.07, 0.52, 0.93, 1.21, 2.43, 6.11};
constexpr std::array kDuals{-3.1, -0.85, -0.45, -0.05, 0.05, 0.45, 0.85, 3.1};
constexpr double kDifferenceStep = 1e-4;

/// One loss at one target, as functions of doubles.
struct LossCase {
  Loss loss;
  double y;

  /// Returns `formula(function, y, arguments...)`, with every number as a single-lane pack.
  template <class Formula, class... Arguments>
  [[nodiscard]] double evaluate(const Formula& formula, Arguments... arguments) const {
    return visit_loss(loss, [&](const auto& function) -> double {
      return formula(function, Pack<1>(y), Pack<1>(arguments)...)[0];
    });
  }
  [[nodiscard]] double compute_value(double score) const {
    return evaluate([](auto& function, auto y, auto s) { return function.compute_value(s, y); },
                    score);
  }
  [[nodiscard]] double project_dual(double dual) const {
    return evaluate([](auto& function, auto y, auto t) { return function.project_dual(t, y); },
                    dual);
  }
  [[nodiscard]] double compute_gap(double score, double dual) const {
    return evaluate([](auto& function, auto y, auto s,
                       auto t) { return function.compute_fenchel_young_gap(s, y, t); },
                    score, dual);
  }

  /// l*(-t), from the loss's Fenchel-Young gap.
  [[nodiscard]] double compute_conjugate(double dual) const {
    return compute_gap(0.0, dual) - compute_value(0.0);
  }

  /// l*(-t) from its definition, with the supremum restricted to |s| <= radius.
  [[nodiscard]] double maximize_conjugate(double dual, double radius) const {
    const auto objective = [&](double score) { return compute_value(score) + (dual * score); };
    return -objective(find_minimizer(objective, -radius, radius));
  }
};

std::ostream& operator<<(std::ostream& stream, const LossCase& loss_case) {
  return stream << get_loss_info(loss_case.loss).name << ", parameter " << loss_case.loss.parameter
                << ", y " << loss_case.y;
}

std::vector<LossCase> list_loss_cases() {
  std::vector<LossCase> cases;
  for (const LossInfo& info : get_loss_registry()) {
    if (info.target_kind == TargetKind::kMulticlass) continue;
    const bool is_binary = info.target_kind == TargetKind::kBinary;
    for (const double y : is_binary ? std::array{-1.0, 1.0} : std::array{0.4, 2.5}) {
      cases.push_back({create_loss(info.name, 0.3), y});
      if (info.link == Link::kLog && y < 1.0) cases.push_back({create_loss(info.name), 0.0});
      if (info.parameter_name == "epsilon") cases.push_back({create_loss(info.name, 0.0), y});
    }
  }
  return cases;
}

/// Central differences of first and second order.
Derivatives<double> differentiate(const std::function<double(double)>& function, double x) {
  const double left = function(x - kDifferenceStep);
  const double right = function(x + kDifferenceStep);
  return {(right - left) / (2 * kDifferenceStep),
          (right - (2 * function(x)) + left) / (kDifferenceStep * kDifferenceStep)};
}

using LossTest = testing::TestWithParam<LossCase>;

TEST_P(LossTest, DerivativesMatchFiniteDifferences) {
  const LossCase& loss_case = GetParam();
  for (const double score : kScores) {
    SCOPED_TRACE(score);
    const auto expected =
        differentiate([&](double s) { return loss_case.compute_value(s); }, score);
    visit_loss(loss_case.loss, [&](const auto& function) {
      const auto actual = function.compute_derivatives(Pack<1>(score), Pack<1>(loss_case.y));
      EXPECT_NEAR(actual.first[0], expected.first, 1e-7 * (1.0 + std::abs(expected.first)));
      EXPECT_NEAR(actual.second[0], expected.second, 1e-5 * (1.0 + expected.second));
      EXPECT_LE(actual.second[0], function.get_smoothness());
      // The Fenchel-Young inequality is tight at t = -l'(s).
      EXPECT_NEAR(loss_case.compute_gap(score, -actual.first[0]), 0.0, 1e-12);
    });
  }
}

TEST_P(LossTest, GapMatchesNumericalConjugate) {
  const LossCase& loss_case = GetParam();
  for (const double unprojected : kDuals) {
    const double dual = loss_case.project_dual(unprojected);
    const double conjugate = loss_case.maximize_conjugate(dual, 50.0);
    for (const double score : kScores) {
      EXPECT_NEAR(loss_case.compute_gap(score, dual),
                  loss_case.compute_value(score) + conjugate + (dual * score), 1e-10)
          << "score " << score << ", dual " << dual;
    }
  }
}

TEST_P(LossTest, ProjectionFindsTheConjugateDomain) {
  const LossCase& loss_case = GetParam();
  // Outside the domain, the restricted supremum grows linearly with the radius.
  const auto is_in_domain = [&](double dual) {
    return loss_case.maximize_conjugate(dual, 200.0) <
           loss_case.maximize_conjugate(dual, 50.0) + 1e-6;
  };
  for (const double dual : kDuals) {
    SCOPED_TRACE(dual);
    const double projected = loss_case.project_dual(dual);
    EXPECT_TRUE(is_in_domain(projected));
    if (projected != dual) {
      EXPECT_FALSE(is_in_domain(projected + std::copysign(1e-5, dual - projected)));
    }
  }
}

TEST_P(LossTest, ConjugateCurvatureMatchesFiniteDifferences) {
  const LossCase& loss_case = GetParam();
  for (const double dual : kDuals) {
    if (loss_case.project_dual(dual) != dual) continue;
    const double expected =
        differentiate([&](double t) { return loss_case.compute_conjugate(t); }, dual).second;
    const double actual = loss_case.evaluate(
        [](auto& function, auto y, auto t) { return function.compute_conjugate_curvature(t, y); },
        dual);
    EXPECT_NEAR(actual, expected, 1e-5 * (1.0 + expected)) << "dual " << dual;
  }
}

TEST_P(LossTest, DualStepMinimizesItsSubproblem) {
  const LossCase& loss_case = GetParam();
  // Curvature 0 is an empty row.
  for (const double curvature : {0.0, 0.01, 1.0, 100.0}) {
    for (const double score : kScores) {
      for (const double unprojected : kDuals) {
        const double dual = loss_case.project_dual(unprojected);
        const auto objective = [&](double u) {
          return (score * u) + (curvature * (u - dual) * (u - dual) / 2) +
                 loss_case.compute_conjugate(u);
        };
        const double actual =
            loss_case.evaluate([](auto& function, auto y, auto s, auto t,
                                  auto q) { return function.compute_dual_step(s, y, t, q); },
                               score, dual, curvature);
        // Comparing values locates a minimizer to only half of its digits.
        EXPECT_NEAR(
            actual,
            find_minimizer(objective, loss_case.project_dual(-1e3), loss_case.project_dual(1e3)),
            std::max(2e-6, 1e-7 * std::abs(actual)))
            << "score " << score << ", dual " << dual << ", curvature " << curvature;
      }
    }
  }
}

TEST_P(LossTest, EnvelopeDerivativesMatchFiniteDifferences) {
  const LossCase& loss_case = GetParam();
  const double smoothing = 0.5;
  const auto compute_envelope = [&](double score) {
    const auto objective = [&](double point) {
      return loss_case.compute_value(point) + ((point - score) * (point - score) / (2 * smoothing));
    };
    return objective(find_minimizer(objective, -50.0, 50.0));
  };
  for (const double score : kScores) {
    SCOPED_TRACE(score);
    const auto expected = differentiate(compute_envelope, score);
    const auto actual = visit_loss(loss_case.loss, [&](const auto& function) {
      return compute_envelope_derivatives(function, Pack<1>(score), Pack<1>(loss_case.y),
                                          Pack<1>(smoothing));
    });
    EXPECT_NEAR(actual.first[0], expected.first, 1e-6);
    EXPECT_NEAR(actual.second[0], expected.second, 1e-4);
  }
}

TEST_P(LossTest, LanesAreIndependent) {
  using Wide = Pack<8>;
  const LossCase& loss_case = GetParam();
  visit_loss(loss_case.loss, [&](const auto& function) {
    const auto evaluate_all = [&]<class P>(const P& score, const P& unprojected) {
      const P y = P::Constant(loss_case.y);
      const P dual = function.project_dual(unprojected, y);
      const auto derivatives = function.compute_derivatives(score, y);
      return std::array<P, 5>{function.compute_value(score, y), derivatives.first,
                              derivatives.second,
                              function.compute_fenchel_young_gap(score, y, dual),
                              function.compute_dual_step(score, y, dual, P(score.abs()))};
    };
    const auto wide = evaluate_all(Wide(Wide::Map(kScores.data())), Wide(Wide::Map(kDuals.data())));
    for (int lane = 0; lane < 8; ++lane) {
      const auto single = evaluate_all(Pack<1>(kScores[lane]), Pack<1>(kDuals[lane]));
      for (std::size_t formula = 0; formula < single.size(); ++formula) {
        // An iterative dual step runs until its slowest lane has converged.
        EXPECT_NEAR(wide[formula][lane], single[formula][0], 1e-8) << "formula " << formula;
      }
    }
  });
}

TEST_P(LossTest, SlackAndTraitsMatchValues) {
  const LossCase& loss_case = GetParam();
  const LossInfo& info = get_loss_info(loss_case.loss);
  bool is_translation_invariant = info.target_kind != TargetKind::kBinary;
  for (const double score : kScores) {
    const double slack = loss_case.evaluate(
        [](auto& function, auto y, auto s) { return function.compute_slack(s, y); }, score);
    EXPECT_EQ(slack >= 0.0, loss_case.compute_value(score) == 0.0) << "score " << score;
    const double shifted = LossCase{loss_case.loss, loss_case.y + 1.0}.compute_value(score + 1.0);
    if (std::abs(shifted - loss_case.compute_value(score)) > 1e-12)
      is_translation_invariant = false;
  }
  EXPECT_EQ(info.is_translation_invariant, is_translation_invariant);
  // Only a log link makes the curvature of a smooth loss unbounded.
  EXPECT_EQ(info.is_smooth && info.link != Link::kLog,
            visit_loss(loss_case.loss, [](const auto& function) {
              return function.get_smoothness() != kNonSmooth;
            }));
}

INSTANTIATE_TEST_SUITE_P(Registry, LossTest, testing::ValuesIn(list_loss_cases()));

TEST(CrammerSinger, DualStepIsSimplexProjection) {
  // The violations are (0, 1.5, 0.5, -2), so q + g / 2 is (1, 0.75, 0.25, -1).
  Eigen::ArrayXd scores{{1.0, 1.5, 0.5, -2.0}};
  Eigen::ArrayXd q{{1.0, 0.0, 0.0, 0.0}};
  Eigen::ArrayXd workspace(4);
  const auto step = CrammerSinger().take_dual_step(scores, 0, q, 2.0, workspace);
  EXPECT_EQ(step.loss, 1.5);
  EXPECT_EQ(step.gap, 1.5);
  EXPECT_TRUE(q.isApprox(Eigen::ArrayXd{{0.625, 0.375, 0.0, 0.0}}));
  EXPECT_TRUE(scores.isApprox(Eigen::ArrayXd{{0.375, -0.375, 0.0, 0.0}}));
}

TEST(Multinomial, TwoClassesMatchLogistic) {
  for (const double score : kScores) {
    const Eigen::ArrayXd scores = Eigen::Array2d(0.0, score);
    Eigen::ArrayXd p = scores;
    const double loss = Multinomial::apply_softmax(p, 1);
    const Pack<1> s(score);
    const Pack<1> y(1.0);
    EXPECT_NEAR(loss, Logistic::compute_value(s, y)[0], 1e-14);
    Eigen::ArrayXd product = Eigen::Array2d(0.0, 1.0);
    Multinomial::apply_hessian(p, 1, product);
    EXPECT_NEAR(product[1], Logistic::compute_derivatives(s, y).second[0], 1e-14);
    Eigen::ArrayXd q = Eigen::Array2d(0.3, 0.7);
    const double gap = Logistic::compute_fenchel_young_gap(s, y, Pack<1>(0.3))[0];
    EXPECT_NEAR(Multinomial().compute_fenchel_young_gap(scores, 1, loss, q).value, gap, 1e-13);

    // Both entries of the dual move, which doubles the curvature. The search ends after a step
    // of under 30%, which leaves about half of that.
    Eigen::ArrayXd workspace(2);
    p = scores;
    EXPECT_NEAR(Multinomial().take_dual_step(p, 1, q, 5.0, workspace).gap, gap, 1e-13);
    const double step = Logistic::compute_dual_step(s, y, Pack<1>(0.3), Pack<1>(10.0))[0] - 0.3;
    EXPECT_NEAR(p[1], step, 0.15 * std::abs(step));
  }
}

TEST(LossRegistry, UnknownNameIsRejected) {
  EXPECT_THROW(static_cast<void>(create_loss("unknown")), std::invalid_argument);
}

}  // namespace
}  // namespace swiftmargin
