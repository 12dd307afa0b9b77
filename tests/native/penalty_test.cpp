#include "penalties/penalty.hpp"

#include <gtest/gtest.h>

#include <array>

#include "minimize.hpp"

namespace swiftmargin {
namespace {

constexpr std::array kColumnWeights{0.25, 1.0, 9.0};
constexpr std::array kPenalties{Penalty{{}, {true, 0.0}}, Penalty{kColumnWeights, {true, 0.5}}};

/// Three weights and an intercept.
using Model = std::array<double, 4>;

double evaluate_penalty(const Penalty& penalty, const Model& model) {
  return penalty.compute_value(penalty.compute_norm(model), model.back());
}

/// The penalty of a model whose only non-zero weight is in `column`.
double evaluate_column(const Penalty& penalty, Index column, double weight) {
  Model model{};
  model[column] = weight;
  return evaluate_penalty(penalty, model);
}

TEST(Penalty, ValueAndHessianMatchClosedForm) {
  const Model model{2.0, -1.0, 1.0, 4.0};
  EXPECT_DOUBLE_EQ(evaluate_penalty(kPenalties[0], model), 3.0);
  EXPECT_DOUBLE_EQ(evaluate_penalty(kPenalties[1], model), 9.5);
  EXPECT_DOUBLE_EQ(kPenalties[0].compute_inner_product(model, Model{1.0, 1.0, 1.0, 1.0}), 2.0);
  EXPECT_DOUBLE_EQ(kPenalties[1].compute_inner_product(model, Model{1.0, 1.0, 1.0, 1.0}), 10.5);

  Model gradient = model;
  kPenalties[1].apply_hessian(gradient);
  EXPECT_EQ(gradient, (Model{0.5, -1.0, 9.0, 2.0}));
}

TEST(Penalty, ProximalOperatorMinimizesItsSubproblem) {
  const double linear_term = 1.7;
  const double center = -0.6;
  for (const Penalty& penalty : kPenalties) {
    for (Index column = 0; column < 3; ++column) {
      for (const double strength : {0.0, 0.3, 20.0}) {
        const auto objective = [&](double weight) {
          return evaluate_column(penalty, column, weight) - (linear_term * weight) +
                 (strength * (weight - center) * (weight - center) / 2);
        };
        EXPECT_NEAR(penalty.apply_proximal_operator(column, linear_term, center, strength),
                    find_minimizer(objective, -50.0, 50.0), 1e-6)
            << "column " << column << ", strength " << strength;
      }
    }
  }
}

TEST(Penalty, ElasticNetMatchesNumericalMinimization) {
  const Penalty penalty{kColumnWeights, {true, 4.0}, 0.75};
  EXPECT_DOUBLE_EQ(penalty.compute_value(Model{2.0, -1.0, 1.0, -0.5}), (0.25 * 6.0) + (0.75 * 6.0));
  for (Index column = 0; column < 3; ++column) {
    const auto evaluate = [&](double weight) {
      Model model{};
      model[column] = weight;
      return penalty.compute_value(model);
    };
    for (const double product : {-4.0, 0.3, 1.0}) {
      const auto objective = [&](double weight) { return evaluate(weight) - (product * weight); };
      const double minimizer = find_minimizer(objective, -100.0, 100.0);
      EXPECT_NEAR(penalty.apply_proximal_operator(column, product, 0.0, 0.0), minimizer, 1e-5);
      const double scale = penalty.get_column_scale(column);
      EXPECT_NEAR(penalty.bound_fenchel_young_gap({-0.7 * scale, product / scale}),
                  objective(-0.7) - objective(minimizer), 1e-6);
    }
  }
}

TEST(Penalty, DualScaleMakesL1DualsFeasible) {
  const Penalty penalty{{}, {}, 1.0};
  const std::array pairs{ColumnPair{2.0, 1.5, 0.0}, ColumnPair{0.0, -1.9, 0.1}};
  const double scale = penalty.compute_dual_scale(pairs);
  EXPECT_NEAR(scale, 0.5, 1e-14);
  EXPECT_TRUE(std::isinf(penalty.bound_fenchel_young_gap(pairs[1])));
  EXPECT_EQ(penalty.bound_fenchel_young_gap({0.0, -1.9 * scale, 0.1 * scale}), 0.0);
}

TEST(Penalty, ConjugateIsHalfTheSquaredDualNorm) {
  const Model gradient{1.5, -2.0, 0.7, 100.0};
  for (const Penalty& penalty : kPenalties) {
    // The penalty is separable, so its conjugate is a sum over columns.
    double conjugate = 0.0;
    for (Index column = 0; column < 3; ++column) {
      const auto objective = [&](double weight) {
        return evaluate_column(penalty, column, weight) - (gradient[column] * weight);
      };
      conjugate -= objective(find_minimizer(objective, -50.0, 50.0));
    }
    const double dual_norm = penalty.compute_dual_norm(gradient);
    EXPECT_NEAR(dual_norm * dual_norm / 2, conjugate, 1e-12);
  }
}

}  // namespace
}  // namespace swiftmargin
