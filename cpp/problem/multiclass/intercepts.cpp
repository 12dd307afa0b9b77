#include "problem/multiclass/intercepts.hpp"

#include "matrix/cholesky.hpp"
#include "problem/multiclass/line_search.hpp"

namespace swiftmargin::multiclass {
namespace {

constexpr int kMaxIterations = 50;
constexpr Index kBlockRows = 128;

/// After a step this short, the curvatures are within about 20% and need no line search.
constexpr double kSafeStep = 0.1;

Eigen::MatrixXd sum_rows(const VectorLoss& loss, const LabeledRows& rows, const RowValues& scores,
                         const Eigen::ArrayXd& shifts, const Executor& executor) {
  const Index count = scores.rows();
  Eigen::MatrixXd sums = Eigen::MatrixXd::Zero(count, count + 2);
  const auto add_part = [&](Index begin, Index end, double* data) {
    auto sum = Eigen::MatrixXd::Map(data, count, count + 2);
    Eigen::MatrixXd block;
    Eigen::ArrayXd values;
    for (; begin < end; begin += block.cols()) {
      executor.check_cancelled();
      block.resize(count, std::min(kBlockRows, end - begin));
      for (Index index = 0; index < block.cols(); ++index) {
        const Index label = rows.labels[begin + index];
        const double cost = rows.costs[begin + index];
        values = scores.col(begin + index) + shifts;
        sum(0, count + 1) += cost * loss.differentiate(values, label);
        block.col(index) = std::sqrt(cost) * values;
        VectorLoss::convert_to_dual(values, label);
        sum.col(count) += cost * values.matrix();
      }
      add_outer_products(sum.leftCols(count), block);
    }
  };
  executor.sum_vectors(rows.size(), estimate_loss_work(count), std::span(sums.data(), sums.size()),
                       add_part);
  return sums;
}

/// The Newton step, which sums to zero.
Eigen::ArrayXd solve_newton_system(const Eigen::MatrixXd& sums, const Eigen::ArrayXd& intercepts,
                                   double penalty) {
  const Index count = sums.rows();
  // The Hessian is a graph Laplacian. Taking its diagonal from the other entries cancels nothing.
  Eigen::MatrixXd hessian = sums.leftCols(count).selfadjointView<Eigen::Lower>();
  hessian.diagonal().setZero();
  const Eigen::ArrayXd degrees = hessian.colwise().sum().transpose();
  hessian = -hessian;
  hessian.diagonal() = ((1.0 + 1e-11) * degrees) + penalty;
  const Eigen::VectorXd rhs = sums.col(count) - (penalty * intercepts.matrix());
  Cholesky factor;
  factor.factorize(std::move(hessian));
  const Eigen::VectorXd step = factor.solve(rhs);
  return step.array() - step.mean();
}

/// The nearest probabilities in relative entropy are those of the scores log q, after solving for
/// intercepts.
RowValues balance_smooth_duals(const LocalProblem& problem, const RowValues& q,
                               const Executor& executor) {
  RowValues scores = q.max(1e-130).log();
  scores.colwise() += find_intercept_shifts(
      create_intercept_objective(problem, problem.rows, scores, executor), q.rows());
  for (Index position = 0; position < q.cols(); ++position)
    problem.loss.differentiate(scores.col(position), problem.rows.labels[position]);
  return scores;
}

/// Searches breadth first from `source` for a class with a negative surplus. `flows(k, y)` is the
/// edge from y to k. Returns the path in reverse, or only `source` if there is none.
std::vector<Index> find_flow_path(const Eigen::ArrayXXd& flows, const Eigen::ArrayXd& surpluses,
                                  Index source) {
  std::vector<Index> parents(flows.rows(), -1);
  std::vector<Index> queue{source};
  parents[source] = source;
  for (Index next = 0; next < std::ssize(queue); ++next) {
    for (Index label = 0; label < flows.rows(); ++label) {
      if (parents[label] >= 0 || !(flows(label, queue[next]) > 0.0)) continue;
      parents[label] = queue[next];
      queue.push_back(label);
      if (!(surpluses[label] < 0.0)) continue;
      std::vector<Index> path{label};
      while (path.back() != source) path.push_back(parents[path.back()]);
      return path;
    }
  }
  return {source};
}

/// The rows of class y send a flow of sum of c q_k to each other class k. The duals sum to zero if
/// that is a circulation, so this removes its paths from surpluses to deficits. Zeros stay zeros.
RowValues balance_sparse_duals(const LabeledRows& rows, RowValues q, const Executor& executor) {
  Eigen::ArrayXXd flows = Eigen::ArrayXXd::Zero(q.rows(), q.rows());
  for (Index position = 0; position < rows.size(); ++position)
    flows.col(rows.labels[position]) += rows.costs[position] * q.col(position);
  flows.matrix().diagonal().setZero();
  Eigen::ArrayXd surpluses = flows.colwise().sum().transpose() - flows.rowwise().sum();
  Eigen::ArrayXXd kept = flows;
  for (Index source = 0; source < q.rows(); ++source) {
    while (surpluses[source] > 0.0 && surpluses.minCoeff() < 0.0) {
      executor.check_cancelled();
      const std::vector<Index> path = find_flow_path(kept, surpluses, source);
      if (path.size() == 1) break;
      double amount = std::min(surpluses[source], -surpluses[path[0]]);
      for (Index edge = 1; edge < std::ssize(path); ++edge)
        amount = std::min(amount, kept(path[edge - 1], path[edge]));
      for (Index edge = 1; edge < std::ssize(path); ++edge)
        kept(path[edge - 1], path[edge]) -= amount;
      surpluses[source] -= amount;
      surpluses[path[0]] += amount;
    }
  }
  const Eigen::ArrayXXd factors = (flows > 0.0).select(kept / flows, 0.0);
  for (Index position = 0; position < rows.size(); ++position) {
    const Index y = rows.labels[position];
    q.col(position) *= factors.col(y);
    q(y, position) = std::max(1.0 - q.col(position).sum(), 0.0);
  }
  return q;
}

}  // namespace

InterceptObjective create_intercept_objective(const Problem& problem, const LabeledRows& rows,
                                              const RowValues& scores, const Executor& executor) {
  const auto create_line = [&](const Eigen::ArrayXd& shifts, const Eigen::ArrayXd& step) {
    return [&, shifts, step](std::span<const double> step_sizes) {
      const auto load_row = [&](Index position, Eigen::ArrayXd& start, Eigen::ArrayXd& change) {
        start = scores.col(position) + shifts;
        change = step;
      };
      return differentiate_line(problem, rows, nullptr, load_row, step_sizes, executor);
    };
  };
  return {[&](const Eigen::ArrayXd& shifts) {
            return sum_rows(problem.loss, rows, scores, shifts, executor);
          },
          create_line};
}

Eigen::ArrayXd find_intercept_shifts(const InterceptObjective& objective, Index class_count,
                                     double penalty) {
  Eigen::ArrayXd shifts = Eigen::ArrayXd::Zero(class_count);
  for (int iteration = 0; iteration < kMaxIterations; ++iteration) {
    const Eigen::MatrixXd sums = objective.sum_rows(shifts);
    const Eigen::ArrayXd step = solve_newton_system(sums, shifts, penalty);
    if (!step.allFinite()) break;
    const double length = step.abs().maxCoeff();
    double step_size = 1.0;
    if (length > kSafeStep) {
      const LineDerivatives penalty_terms{.first = penalty * (step * shifts).sum(),
                                          .second = penalty * step.square().sum()};
      const double value = sums(0, class_count + 1) + (0.5 * penalty * shifts.square().sum());
      step_size = search_step_size(objective.create_line(shifts, step), objective.batch_size,
                                   penalty_terms, value)
                      .step_size;
    }
    shifts += step_size * step;
    if (step_size * length <= 1e-7) break;  // Convergence is quadratic.
  }
  return shifts;
}

RowValues balance_duals(const LocalProblem& problem, const RowValues& q, const Executor& executor) {
  return problem.is_smooth() ? balance_smooth_duals(problem, q, executor)
                             : balance_sparse_duals(problem.rows, q, executor);
}

}  // namespace swiftmargin::multiclass
