// The SolverFactory of Newton's method on local rows.
#include "matrix/gram.hpp"
#include "problem/conditioning.hpp"
#include "problem/local_data_term.hpp"
#include "problem/stored_solution.hpp"
#include "solvers/newton/newton_solver.hpp"

namespace swiftmargin::newton {
namespace {

class LocalNewtonSolver final : public PenalizedSolver {
 public:
  explicit LocalNewtonSolver(const SolverInput& input)
      : problem_(input.problem_indices.front()),
        solutions_(input.solutions),
        term_(input.problems, create_row_state(input.problems, problem_),
              input.summaries[problem_].data),
        solver_(term_, input.summaries[problem_],
                {input.criteria, load_start(input, problem_), input.initial_passes}) {}

  Progress advance(const Executor& executor) override { return solver_.advance(executor); }
  Progress evaluate(const Executor& executor) override { return solver_.evaluate(executor); }
  [[nodiscard]] StallRule get_stall_rule() const override { return solver_.get_stall_rule(); }
  [[nodiscard]] const Certificate& get_certificate(Index /*index*/) const override {
    return solver_.get_certificate();
  }

  void store_solutions(const Executor& /*executor*/) const override {
    store_solution(solutions_, problem_, solver_.get_model(), solver_.get_certificate(),
                   term_.state());
  }

 private:
  static std::optional<Vector> load_start(const SolverInput& input, Index problem) {
    if (input.start == StartKind::kCold) return std::nullopt;
    return load_model(input.problems, input.solutions, problem);
  }

  Index problem_;
  const Solutions& solutions_;
  LocalDataTerm term_;
  NewtonSolver solver_;
};

/// The passes of a fit by conjugate gradients, for each round of the outer loop.
double estimate_pass_count(const ProblemSet& problems) {
  const DataSummary& data = problems.get_shared_summary();
  const auto column_count = static_cast<double>(problems.matrix().n_columns);
  // A sample preconditions dense data well. But a few long rows are fitted almost exactly, and
  // their active set changes at every step.
  if (has_dense_rows(data, column_count)) {
    return 4.0 * data.row_count < column_count ? 5000.0 : 200.0;
  }
  // The diagonal preconditions sparse data the better, the taller it is.
  const LossInfo& loss = get_loss_info(problems.loss());
  const double max_count =
      std::clamp(300.0 * column_count / data.row_count, loss.is_smooth ? 80.0 : 400.0, 600.0);
  if (!loss.is_smooth || is_wide(problems)) return max_count;
  // A quadratic takes one Newton step, and a piecewise quadratic fewer than other losses.
  double min_count = loss.link == Link::kIdentity ? 55.0 : 80.0;
  if (loss.has_constant_curvature) min_count = 12.0;
  return std::min(max_count, min_count + (6.0 * std::sqrt(estimate_condition_number(problems))));
}

double estimate_work(const ProblemSet& problems, Index /*group_size*/) {
  const Matrix& matrix = problems.matrix();
  const DataSummary& data = problems.get_shared_summary();
  const auto column_count = static_cast<double>(matrix.n_columns);
  const LossInfo& loss = get_loss_info(problems.loss());
  const double round_count = loss.is_smooth ? 1.0 : 4.0;
  const double iterative_work =
      round_count * estimate_pass_count(problems) * (data.pass_work + (2.0 * column_count));
  if (matrix.n_columns > kMaxStoredColumns) return iterative_work;
  // With a non-identity link, each step evaluates exponentials and changes most rows' curvatures.
  const bool has_link = loss.link != Link::kIdentity;
  const double step_work = data.pass_work + estimate_factorization_work(matrix.n_columns) +
                           (has_link ? 16.0 * data.row_count : 0.0);
  return std::min(((has_link ? 3.0 : 1.0) * data.gram_work) + (round_count * 10.0 * step_work),
                  iterative_work);
}

}  // namespace

constexpr SolverFactory kNewtonFactory{
    .get_max_group_size = [](const ProblemSet&, double) -> Index { return 1; },
    .estimate_work = &estimate_work,
    .create_solver = [](const SolverInput& input, const Executor&)
        -> std::unique_ptr<PenalizedSolver> { return std::make_unique<LocalNewtonSolver>(input); }};

}  // namespace swiftmargin::newton
