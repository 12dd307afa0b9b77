#include "distributed/multiclass_fit.hpp"

#include "distributed/multiclass_block.hpp"
#include "distributed/protocol.hpp"
#include "distributed/remote_data_term.hpp"
#include "problem/multiclass/intercepts.hpp"
#include "solvers/newton/multiclass_solver.hpp"

namespace swiftmargin::distributed {
namespace {

using enum MulticlassOperation;

/// The step sizes in one round of a line search.
constexpr Index kBatchSize = 8;

/// Every method that reads rows takes one round.
class RemoteMulticlassTerm final : public multiclass::DataTerm {
 public:
  RemoteMulticlassTerm(Coordinator& coordinator, const multiclass::Problem& problem,
                       std::span<const double> problem_costs)
      : coordinator_(coordinator), problem_(problem), problem_costs_(problem_costs) {}

  [[nodiscard]] const multiclass::Problem& problem() const override { return problem_; }
  [[nodiscard]] double get_row_count() const override { return problem_.summary.data.row_count; }

  void set_model(multiclass::VectorView model, Precision /*precision*/,
                 const Executor& /*executor*/) override {
    model_ = model;
  }

  void optimize_intercepts(multiclass::MutableVectorView model,
                           const Executor& /*executor*/) override {
    if (!problem_.intercept().is_free()) return;
    const Index count = problem_.class_count();
    const auto sum_rows = [&](const Eigen::ArrayXd& shifts) -> Eigen::MatrixXd {
      model_.tail(count) = model.tail(count) + shifts.matrix();
      return Eigen::MatrixXd::Map(query(kSumInterceptTerms).multiclass_sums.data(), count,
                                  count + 2);
    };
    const auto create_intercept_line = [&](const Eigen::ArrayXd& shifts,
                                           const Eigen::ArrayXd& step) {
      model_.tail(count) = model.tail(count) + shifts.matrix();
      Vector direction = Vector::Zero(model_.size());
      direction.tail(count) = step;
      return create_line(direction);
    };
    const Eigen::ArrayXd shifts =
        multiclass::find_intercept_shifts({sum_rows, create_intercept_line, kBatchSize}, count);
    model.tail(count) += shifts.matrix();
    model_ = model;
  }

  LineSearchResult move_along(const Vector& direction, const LineDerivatives& penalty,
                              double objective, const Executor& /*executor*/) override {
    const LineSearchResult result =
        search_step_size(create_line(direction), kBatchSize, penalty, objective);
    if (result.step_size > 0.0) model_ += result.step_size * direction;
    return result;
  }

  multiclass::LossSums update_probabilities(const Executor& /*executor*/) override {
    const double loss = query(kSumLosses).gap_terms.loss;
    return {.loss = loss, .envelope = {.loss = loss}};
  }

  void add_gradient(multiclass::MutableVectorView total,
                    const Executor& /*executor*/) const override {
    total += query_model(kComputeGradient);
  }

  void add_hessian_product(const Vector& vector, Vector& total,
                           const Executor& /*executor*/) const override {
    total += query_model(kMultiplyHessian, vector);
  }

  [[nodiscard]] Vector sum_column_curvatures(bool squares_entries,
                                             const Executor& /*executor*/) const override {
    return query_model(kSumColumnCurvatures, squares_entries);
  }

  /// The request has no shift.
  [[nodiscard]] std::vector<Eigen::MatrixXd> estimate_hessian_blocks(
      const multiclass::BlockRequest& request, const Executor& /*executor*/) const override {
    const auto sums =
        query(kEstimateHessianBlocks, request.is_coupled, request.sample_fraction).multiclass_sums;
    const Index width = problem_.column_count() + 1;
    std::vector<Eigen::MatrixXd> blocks;
    for (Index offset = 0; offset < std::ssize(sums); offset += width * width)
      blocks.emplace_back(Eigen::MatrixXd::Map(&sums[offset], width, width));
    return blocks;
  }

  [[nodiscard]] multiclass::CertificateSums sum_certificate_terms(
      const Executor& /*executor*/) const override {
    const Response response = query(kSumCertificateTerms);
    return {response.gap_terms,
            Eigen::ArrayXXd::Map(response.multiclass_sums.data(), problem_.class_count(),
                                 multiclass::CertificateSums::kColumnCount)};
  }

 private:
  template <class... Arguments>
  [[nodiscard]] Response query(MulticlassOperation operation, const Arguments&... arguments) const {
    Writer request;
    request(operation, problem_costs_, model_, arguments...);
    return Response::deserialize(coordinator_.reduce(request.take_bytes(), false));
  }

  template <class... Arguments>
  [[nodiscard]] Vector query_model(MulticlassOperation operation,
                                   const Arguments&... arguments) const {
    return Vector::Map(query(operation, arguments...).multiclass_sums.data(), model_.size());
  }

  [[nodiscard]] LineFunction create_line(const Vector& direction) const {
    return [this, direction](std::span<const double> step_sizes) {
      return query(kDifferentiateLine, direction, step_sizes).derivatives;
    };
  }

  Coordinator& coordinator_;
  const multiclass::Problem& problem_;
  std::span<const double> problem_costs_;
  Vector model_;
};

}  // namespace

SolverSummary fit_multiclass(Coordinator& coordinator, const ClusterProblem& cluster,
                             const StoppingCriteria& criteria, const Monitor& monitor,
                             const Solutions& solutions, const Executor& executor) {
  Writer request;
  request(kSummarize);
  const Response totals = Response::deserialize(coordinator.reduce(request.take_bytes(), false));
  multiclass::Problem problem(
      {cluster.loss, cluster.penalty, cluster.column_count, totals.summary, {}},
      totals.multiclass_sums);
  const auto block_count = static_cast<double>(cluster.block_count);
  problem.transfer_work = block_count * kTransferWork;
  problem.summary.data.pass_work +=
      (block_count * kRoundWork) +
      (problem.transfer_work * static_cast<double>(problem.model_size()));
  problem.fit_constant_model(executor);
  if (problem.summary.constant.objective == 0.0) {
    problem.store_model(problem.create_constant_model(), solutions);
    return {.method = "constant"};
  }
  RemoteMulticlassTerm term(coordinator, problem, totals.multiclass_sums);
  const auto solver = newton::create_multiclass_solver(term, solutions, criteria, executor);
  const SolverTrace trace = run_block_solver(*solver, criteria, monitor, executor);
  solver->store_solutions(executor);
  SolverSummary summary = summarize_solver(solver->get_certificate(0), trace, criteria.tol);
  if (summary.relative_gap <= criteria.tol) summary.stop_reason = StopReason::kConverged;
  return summary;
}

}  // namespace swiftmargin::distributed
