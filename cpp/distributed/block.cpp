#include "distributed/block.hpp"

#include "distributed/multiclass_block.hpp"
#include "distributed/protocol.hpp"
#include "matrix/cholesky.hpp"
#include "matrix/products.hpp"
#include "problem/local_data_term.hpp"
#include "solvers/dual_ascent/column_preconditioner.hpp"

namespace swiftmargin::distributed {
namespace {

/// The fields of a RowState that create_row_state cannot rebuild.
void visit_state(auto& archive, RowState& state) {
  archive(state.scores, state.duals, state.curvatures, state.score_error, state.score_tails,
          state.dual_tails, state.envelope_offsets, state.smoothings, state.score_changes,
          state.direction_error, state.model_error);
}

Bytes serialize_state(RowState& state) {
  Writer writer;
  visit_state(writer, state);
  return writer.take_bytes();
}

std::vector<double> to_std_vector(const auto& values) { return {values.begin(), values.end()}; }

/// Runs the operations of a request on a LocalDataTerm.
class RequestHandler {
 public:
  RequestHandler(const BlockProblem& block, LocalDataTerm& term, ByteView request,
                 const Executor& executor)
      : block_(block),
        column_count_(block.problems.matrix().n_columns),
        term_(term),
        reader_(request),
        executor_(executor) {}

  Bytes run() {
    while (!reader_.is_at_end()) run_operation(reader_.read<Operation>());
    if (!response_.column_sums[0].empty() || !response_.column_curvatures[0].empty() ||
        !response_.compensated_sums.heads.empty()) {
      response_.columns.assign(block_.columns.begin(), block_.columns.end());
    }
    return response_.serialize();
  }

 private:
  void run_operation(Operation operation) {
    switch (operation) {
      case Operation::kSummarize:
        response_.summary = block_.problems.summarize(block_.index);
        response_.may_have_dominant_columns =
            dual_ascent::may_have_dominant_columns(block_.problems);
        break;
      case Operation::kSetModel: {
        const Vector model = read_model();
        term_.set_model(model, reader_.read<Precision>(), executor_);
        break;
      }
      case Operation::kSetDirection:
        term_.set_direction(read_model(), executor_);
        break;
      case Operation::kDifferentiateAlongDirection:
        response_.derivatives =
            term_.differentiate_along_direction(reader_.read<std::vector<double>>(), executor_);
        break;
      case Operation::kApplyStep:
        term_.apply_step(reader_.read<double>(), executor_);
        break;
      case Operation::kDifferentiateIntercept:
        response_.derivatives =
            term_.differentiate_intercept(reader_.read<std::vector<double>>(), executor_);
        break;
      case Operation::kSetEnvelope:
        term_.set_envelope(reader_.read<Envelope>(), executor_);
        break;
      case Operation::kUpdateDuals:
        update_duals();
        break;
      case Operation::kScaleDuals:
        scale_duals(reader_.read<DualScaling>());
        break;
      case Operation::kCorrectDuals:
        term_.correct_duals(read_model(), executor_);
        break;
      case Operation::kMultiplyDualsCompensated:
        response_.compensated_sums = term_.multiply_duals_compensated(executor_);
        break;
      case Operation::kSumGapTerms:
        response_.gap_terms = term_.sum_gap_terms(reader_.read<GapQuery>(), executor_);
        break;
      case Operation::kComputeGram:
        compute_gram();
        break;
      case Operation::kMultiplyHessian: {
        Vector product = Vector::Zero(column_count_ + 1);
        term_.add_hessian_product(read_model(), product, executor_);
        response_.column_sums[0] = to_std_vector(product);
        break;
      }
      case Operation::kSumColumnCurvatures: {
        const auto [sums, squares] = term_.sum_column_curvatures(executor_);
        response_.column_curvatures = {to_std_vector(sums), to_std_vector(squares)};
        break;
      }
      case Operation::kSetUniformCurvatures:
        term_.state().curvatures =
            reader_.read<double>() * (term_.state().costs > 0.0).cast<double>();
        break;
      case Operation::kSetRefinementCurvatures:
        set_refinement_curvatures(reader_.read<double>());
        break;
      case Operation::kSumDominantHessian:
        sum_dominant_hessian();
        break;
    }
  }

  /// Reads a model or a direction, and selects the block's columns.
  Vector read_model() {
    Vector model = reader_.read<Vector>();
    if (model.size() == 1) return model[0] * Vector::Unit(column_count_ + 1, column_count_);
    if (block_.columns.empty()) return model;
    Vector selected(column_count_ + 1);
    std::ranges::transform(block_.columns, selected.data(),
                           [&](Index column) { return model[column]; });
    return selected;
  }

  void update_duals() {
    const DualProduct product = term_.update_duals(executor_);
    response_.duals = product.duals;
    response_.curvatures = product.curvatures;
    response_.envelope = product.envelope;
    response_.rows_read = product.rows_read;
    response_.column_sums = {to_std_vector(product.signed_parts.head(column_count_)),
                             to_std_vector(product.signed_parts.tail(column_count_))};
  }

  void scale_duals(const DualScaling& scaling) {
    RowState& state = term_.state();
    for (double& dual : state.duals) dual *= dual > 0.0 ? scaling.positive : scaling.negative;
    response_.duals = state.sum_duals();
    response_.column_sums[0].resize(column_count_);
    add_transposed(block_.problems.matrix(), state.rows, state.duals.data(),
                   response_.column_sums[0], executor_);
  }

  void compute_gram() {
    GramRequest request;
    reader_(request.shift, request.needs_float64);
    const Eigen::MatrixXd& gram = *term_.compute_gram(request, executor_).gram;
    for (Index column = 0; column < gram.cols(); ++column) {
      const auto lower = gram.col(column).tail(gram.rows() - column);
      response_.gram.insert(response_.gram.end(), lower.begin(), lower.end());
    }
  }

  void set_refinement_curvatures(double typical_squared_norm) {
    RowState& state = term_.state();
    state.curvatures.setZero(state.duals.size());
    for (Index position = 0; position < state.size(); ++position) {
      const double cost = state.costs[position];
      state.curvatures[position] = dual_ascent::compute_refinement_curvature(
          state.loss, state.duals[position] / cost, state.targets[position], cost,
          typical_squared_norm);
    }
  }

  void sum_dominant_hessian() {
    dual_ascent::DominantColumns basis;
    reader_(basis.columns, basis.means);
    basis.factor = reader_.read<Vector>().reshaped(basis.size(), basis.size());
    if (!block_.columns.empty()) {
      for (Index& column : basis.columns) {
        const auto found = std::ranges::find(block_.columns, column);
        column = found == block_.columns.end() ? -1 : found - block_.columns.begin();
      }
    }
    basis.features = dual_ascent::extract_columns(block_.problems, basis.columns, executor_);
    basis.features.colwise() -= basis.means;
    solve_lower_for_columns(basis.factor, basis.features);
    const Eigen::MatrixXd hessian = basis.sum_hessian(term_.state().rows, term_.state().curvatures);
    response_.dominant_hessian.assign(hessian.data(), hessian.data() + hessian.size());
  }

  const BlockProblem& block_;
  Index column_count_;
  LocalDataTerm& term_;
  Reader reader_;
  const Executor& executor_;
  Response response_;
};

}  // namespace

BlockResult execute_request(const BlockProblem& block, ByteView state, ByteView request,
                            bool returns_state, const Executor& executor) {
  if (get_loss_info(block.problems.loss()).target_kind == TargetKind::kMulticlass)
    return {{}, execute_multiclass_request(block, request, executor)};
  LocalDataTerm term(block.problems, create_row_state(block.problems, block.index),
                     block.problems.get_shared_summary());
  if (Reader reader(state); !reader.is_at_end()) visit_state(reader, term.state());
  BlockResult result;
  result.response = RequestHandler(block, term, request, executor).run();
  if (returns_state) result.state = serialize_state(term.state());
  return result;
}

Bytes create_state(const ProblemSet& problems, Index problem, std::span<const double> duals) {
  RowState state = create_row_state(problems, problem);
  std::ranges::transform(state.rows, state.duals.data(), [&](Index row) { return duals[row]; });
  return serialize_state(state);
}

}  // namespace swiftmargin::distributed
