#include "distributed/remote_data_term.hpp"

#include <algorithm>

namespace swiftmargin::distributed {
namespace {

constexpr double kMinBatchSize = 15.0;
constexpr double kMaxBatchSize = 255.0;

/// Omits the weights if they are all zero.
std::span<const double> encode_model(const Vector& model) {
  return model.head(model.size() - 1).isZero(0.0) ? as_span(model).last(1) : as_span(model);
}

Eigen::MatrixXd read_dominant_hessian(const Response& response,
                                      const dual_ascent::DominantColumns& basis) {
  return Eigen::MatrixXd::Map(response.dominant_hessian.data(), basis.size() + 1, basis.size() + 1);
}

}  // namespace

RemoteDataTerm::RemoteDataTerm(Coordinator& coordinator, const Loss& loss, Index column_count,
                               Index block_count)
    : coordinator_(coordinator), column_count_(column_count) {
  const Response response = query(Operation::kSummarize);
  summary_ = response.summary;
  may_have_dominant_columns_ = response.may_have_dominant_columns;
  const auto blocks = static_cast<double>(block_count);
  const auto width = static_cast<double>(column_count);
  summary_.pass_work += blocks * kRoundWork;
  const double evaluation_work = summary_.row_count * get_loss_info(loss).evaluation_work;
  batch_size_ = static_cast<Index>(
      std::clamp(blocks * kRoundWork / evaluation_work, kMinBatchSize, kMaxBatchSize));
  // A prefetched matrix may go unused, so it must cost less than the round that it saves.
  prefetches_gram_ =
      summary_.gram_work + (0.5 * width * width * blocks * kTransferWork) <= summary_.pass_work;
}

Response RemoteDataTerm::send_request() {
  return Response::deserialize(
      coordinator_.reduce(request_.take_bytes(), std::exchange(changes_state_, false)));
}

void RemoteDataTerm::set_model(const Vector& model, Precision precision,
                               const Executor& /*executor*/) {
  queue_update(Operation::kSetModel, encode_model(model), precision);
}

void RemoteDataTerm::set_direction(const Vector& direction, const Executor& /*executor*/) {
  queue_update(Operation::kSetDirection, encode_model(direction));
}

std::vector<LineDerivatives> RemoteDataTerm::differentiate_along_direction(
    std::span<const double> step_sizes, const Executor& /*executor*/) {
  return query(Operation::kDifferentiateAlongDirection, step_sizes).derivatives;
}

void RemoteDataTerm::apply_step(double step_size, const Executor& /*executor*/) {
  queue_update(Operation::kApplyStep, step_size);
}

std::vector<LineDerivatives> RemoteDataTerm::differentiate_intercept(std::span<const double> shifts,
                                                                     const Executor& /*executor*/) {
  return query(Operation::kDifferentiateIntercept, shifts).derivatives;
}

void RemoteDataTerm::set_envelope(const Envelope& envelope, const Executor& /*executor*/) {
  queue_update(Operation::kSetEnvelope, envelope);
}

DualProduct RemoteDataTerm::update_duals(const Executor& /*executor*/) {
  queue_update(Operation::kUpdateDuals);
  if (prefetches_gram_ && gram_request_) {
    request_(Operation::kComputeGram, gram_request_->shift, gram_request_->needs_float64);
  }
  // If the last Newton step used conjugate gradients, the next one's preconditioner needs these.
  if (std::exchange(uses_column_curvatures_, false))
    queue_with_tracked_hessian(Operation::kSumColumnCurvatures);
  Response& response = prefetched_.emplace(send_request());
  packed_gram_ = std::move(response.gram);
  hessian_row_count_ = response.curvatures.hessian_row_count;
  DualProduct product{Vector(2 * column_count_), response.duals, response.curvatures,
                      response.envelope, response.rows_read};
  product.signed_parts << Vector::Map(response.column_sums[0].data(), column_count_),
      Vector::Map(response.column_sums[1].data(), column_count_);
  return product;
}

std::pair<DualSums, Vector> RemoteDataTerm::scale_duals(const DualScaling& scaling) {
  queue_update(Operation::kScaleDuals, scaling);
  const Response response = send_request();
  return {response.duals, Vector::Map(response.column_sums[0].data(), column_count_ + 1)};
}

void RemoteDataTerm::correct_duals(const Vector& direction, const Executor& /*executor*/) {
  queue_update(Operation::kCorrectDuals, encode_model(direction));
  packed_gram_.clear();
  has_corrected_duals_ = true;
}

CompensatedVector RemoteDataTerm::multiply_duals_compensated(const Executor& /*executor*/) {
  if (!prefetched_ || prefetched_->compensated_sums.heads.empty()) {
    queue_with_tracked_hessian(Operation::kMultiplyDualsCompensated);
    prefetched_ = send_request();
  }
  const Response& response = *prefetched_;
  if (tracked_basis_) dominant_hessian_ = read_dominant_hessian(response, *tracked_basis_);
  return response.compensated_sums;
}

GapSums RemoteDataTerm::sum_gap_terms(const GapQuery& gap_query, const Executor& /*executor*/) {
  if (!std::exchange(has_corrected_duals_, false))
    return query(Operation::kSumGapTerms, gap_query).gap_terms;
  // Iterative refinement always needs the product of the corrected duals next.
  queue_with_tracked_hessian(Operation::kMultiplyDualsCompensated);
  prefetched_ = query(Operation::kSumGapTerms, gap_query);
  return prefetched_->gap_terms;
}

void RemoteDataTerm::queue_with_tracked_hessian(Operation operation) {
  request_(operation);
  if (tracked_basis_) queue_dominant_hessian(*tracked_basis_);
}

void RemoteDataTerm::set_uniform_curvatures(double curvature) {
  queue_update(Operation::kSetUniformCurvatures, curvature);
}

void RemoteDataTerm::set_refinement_curvatures(double typical_squared_norm) {
  queue_update(Operation::kSetRefinementCurvatures, typical_squared_norm);
}

void RemoteDataTerm::queue_dominant_hessian(const dual_ascent::DominantColumns& basis) {
  request_(Operation::kSumDominantHessian, basis.columns, basis.means, basis.factor);
}

Eigen::MatrixXd RemoteDataTerm::sum_dominant_hessian(const dual_ascent::DominantColumns& basis) {
  queue_dominant_hessian(basis);
  return read_dominant_hessian(send_request(), basis);
}

GramResult RemoteDataTerm::compute_gram(const GramRequest& request, const Executor& /*executor*/) {
  if (packed_gram_.empty() || !gram_request_ ||
      gram_request_->needs_float64 != request.needs_float64 ||
      !std::ranges::equal(as_span(std::as_const(gram_request_->shift)), as_span(request.shift))) {
    packed_gram_ = query(Operation::kComputeGram, request.shift, request.needs_float64).gram;
    gram_request_ = request;
  }
  const Index size = column_count_ + 1;
  gram_.setZero(size, size);
  for (Index column = 0, offset = 0; column < size; offset += size - column, ++column) {
    gram_.col(column).tail(size - column) = Vector::Map(&packed_gram_[offset], size - column);
  }
  return {.gram = &gram_, .is_float32 = !request.needs_float64, .rows_read = hessian_row_count_};
}

void RemoteDataTerm::add_hessian_product(const Vector& vector, Vector& total,
                                         const Executor& /*executor*/) {
  const Response response = query(Operation::kMultiplyHessian, encode_model(vector));
  total += Vector::Map(response.column_sums[0].data(), total.size());
}

ColumnCurvatures RemoteDataTerm::sum_column_curvatures(const Executor& /*executor*/) {
  if (!prefetched_ || prefetched_->column_curvatures[0].empty()) {
    queue_with_tracked_hessian(Operation::kSumColumnCurvatures);
    prefetched_ = send_request();
  }
  if (tracked_basis_) dominant_hessian_ = read_dominant_hessian(*prefetched_, *tracked_basis_);
  uses_column_curvatures_ = true;
  const auto& [sums, squares] = prefetched_->column_curvatures;
  return {Vector::Map(sums.data(), column_count_), Vector::Map(squares.data(), column_count_)};
}

}  // namespace swiftmargin::distributed
