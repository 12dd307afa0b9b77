#include "problem/multiclass/local_data_term.hpp"

#include "base/pack.hpp"
#include "base/random.hpp"
#include "matrix/gram.hpp"
#include "matrix/multioutput_products.hpp"
#include "problem/multiclass/intercepts.hpp"

namespace swiftmargin::multiclass {
namespace {

/// Estimates the Gram matrix of `rows` under `weights`, from about `sample_size` of them.
Eigen::MatrixXd estimate_gram(const ProblemSet& problems, RowIndices rows,
                              const Eigen::ArrayXd& weights, double sample_size,
                              const Vector& shift, const Executor& executor) {
  // A row is drawn with probability weight / threshold, or certainly if that is above 1.
  const double total = weights.sum();
  double threshold = total / sample_size;
  for (int iteration = 0; iteration < 3; ++iteration)
    threshold = weights.min(threshold).sum() / sample_size;
  if (sample_size >= static_cast<double>(rows.size())) threshold = 0.0;
  threshold = std::max(threshold, 1e-30 * total);

  Random random(rows.size());
  std::vector<Index> sample;
  std::vector<double> factors;
  double trace = total;
  for (Index position = 0; position < std::ssize(rows); ++position) {
    const double uniform = 0x1p-53 * static_cast<double>(random.draw_bits() >> 11U);
    if (!(uniform * threshold < weights[position])) continue;
    const Index row = rows[position];
    sample.push_back(row);
    factors.push_back(std::max(weights[position], threshold));
    trace += factors.back() * problems.squared_norms()[row];
  }
  const bool in_float32 =
      trace < kMaxFloat32Trace && total > 1e-6 && problems.penalty().is_uniform();
  const Index width = problems.matrix().n_columns + 1;
  Eigen::MatrixXd gram = Eigen::MatrixXd::Zero(width, width);
  add_to_gram(problems.data(), sample, factors.data(), {as_span(shift), in_float32}, gram,
              executor);
  return gram.selfadjointView<Eigen::Lower>();
}

constexpr Index kMinSampledRows = 5000;

/// Keeps a row whose curvature is below a fraction of the mean with a probability in proportion,
/// and raises its weight to match. Products with the Hessian then skip most well-classified rows.
void sample_flat_rows(const RowValues& p, Eigen::ArrayXd& weights) {
  constexpr double kCurvatureFraction = 0.2;
  const Eigen::ArrayXd curvatures =
      weights * (1.0 - p.square().colwise().sum().transpose()).max(1e-16);
  const double threshold = kCurvatureFraction * curvatures.mean();
  Random random(weights.size());
  for (Index position = 0; position < weights.size(); ++position) {
    const double probability = std::min(curvatures[position] / threshold, 1.0);
    const bool is_kept = 0x1p-53 * static_cast<double>(random.draw_bits() >> 11U) < probability;
    weights[position] = is_kept ? weights[position] / probability : 0.0;
  }
}

}  // namespace

LocalDataTerm::LocalDataTerm(const LocalProblem& problem, const LabeledRows& rows)
    : problem_(problem), rows_(rows) {}

RowValues LocalDataTerm::multiply_rows(VectorView vector, const Executor& executor) const {
  const Index count = problem_.class_count();
  if (vector.head(vector.size() - count).isZero(0.0))
    return vector.tail(count).replicate(1, rows_.size());
  RowValues products(count, rows_.size());
  const auto store = [&](Index position, const VectorLoss::Output& values) {
    products.col(position) = values;
  };
  compute_multioutput_products(problem_.matrix(), rows_.indices, {count, vector.data(), store},
                               executor);
  return products;
}

void LocalDataTerm::set_model(VectorView model, Precision precision, const Executor& executor) {
  const ProblemSet& problems = problem_.problems;
  const auto values = problem_.as_matrix(model);
  const Index last = problem_.column_count();
  const auto term_count = static_cast<double>(problems.max_row_size() + 1);
  score_errors_.setZero(rows_.size());
  if (precision == Precision::kFloat64) {
    scores_.resize(0, 0);
    scores_ = multiply_rows(model, executor);
    Eigen::ArrayXd squared_norms = Eigen::ArrayXd::Zero(values.rows());
    for (Index column = 0; column < last; ++column)
      squared_norms += problem_.penalties[column] * values.col(column).square();
    // By Cauchy-Schwarz, the magnitudes of a score's terms add up to at most ||x|| ||w|| + |b|.
    const double weight_norm = std::sqrt(squared_norms.maxCoeff());
    const double intercept = values.col(last).abs().maxCoeff();
    for (Index position = 0; position < rows_.size(); ++position) {
      const double norm = std::sqrt(problems.squared_norms()[rows_.indices[position]]);
      score_errors_[position] = bound_sum_error(term_count) * ((norm * weight_norm) + intercept);
    }
    return;
  }
  scores_.resize(values.rows(), rows_.size());
  for (Index label = 0; label < values.rows(); ++label) {
    const Vector class_model = values.row(label).transpose();
    const CompensatedVector products =
        multiply_compensated(problem_.matrix(), rows_.indices, as_span(class_model), executor);
    scores_.row(label) = Eigen::ArrayXd::Map(products.heads.data(), rows_.size()).transpose();
    score_errors_ =
        score_errors_.max(bound_compensated_error(term_count) *
                          Eigen::ArrayXd::Map(products.magnitudes.data(), rows_.size()));
  }
}

void LocalDataTerm::optimize_intercepts(MutableVectorView model, const Executor& executor) {
  if (!problem_.intercept().is_free()) return;
  const Eigen::ArrayXd previous = model.tail(problem_.class_count());
  const Eigen::ArrayXd current =
      previous +
      find_intercept_shifts(create_intercept_objective(problem_, rows_, scores_, executor),
                            previous.size());
  model.tail(current.size()) = current;
  const Eigen::ArrayXd shifts = current - previous;
  scores_.colwise() += shifts;
  score_errors_ += bound_sum_error(0.0) * shifts.abs().maxCoeff();
}

LineFunction LocalDataTerm::create_line(const RowValues& changes, const Executor& executor) const {
  return [&](std::span<const double> step_sizes) {
    const auto load_row = [&](Index position, Eigen::ArrayXd& start, Eigen::ArrayXd& change) {
      start = scores_.col(position);
      change = changes.col(position);
    };
    return differentiate_line(problem_, rows_, envelopes_ ? &*envelopes_ : nullptr, load_row,
                              step_sizes, executor);
  };
}

LineSearchResult LocalDataTerm::move_along(const Vector& direction, const LineDerivatives& penalty,
                                           double objective, const Executor& executor) {
  const RowValues changes = multiply_rows(direction, executor);
  const LineSearchResult result =
      search_step_size(create_line(changes, executor), 1, penalty, objective);
  if (result.step_size > 0.0) scores_ += result.step_size * changes;
  return result;
}

double LocalDataTerm::set_envelope(const Envelope& envelope) {
  probabilities_.resize(problem_.class_count(), rows_.size());
  envelopes_.emplace(problem_.loss, rows_, envelope, probabilities_);
  return get_intercept_damping();
}

LossSums LocalDataTerm::update_envelope_duals(Eigen::ArrayXd& hessian_weights,
                                              const Executor& executor) {
  faces_.resize(scores_.rows(), scores_.cols());
  const auto sum_chunk = [&](Index begin, Index end) {
    LossSums sums;
    Eigen::ArrayXd values;
    for (Index position = begin; position < end; ++position) {
      const Index label = rows_.labels[position];
      const double cost = rows_.costs[position];
      const auto scores = scores_.col(position);
      auto q = probabilities_.col(position);
      auto face = faces_.col(position);
      values = scores;
      envelopes_->find_dual(position, values, q, face);
      const EnvelopeSums terms = envelopes_->evaluate(position, scores, q, values);
      values = scores;
      const double loss = problem_.loss.differentiate(values, label);
      const double gap = problem_.loss.compute_fenchel_young_gap(scores, label, loss, q).value;
      values = q;
      VectorLoss::convert_to_dual(values, label);
      sums += {cost * loss,
               cost * gap,
               cost * values[label],
               {cost * terms.loss, cost * terms.constraint_residual}};
      face = q;
      hessian_weights[position] *= envelopes_->convert_to_hessian(position, face);
    }
    return sums;
  };
  return executor.sum_chunks(rows_.size(), 3.0 * estimate_loss_work(scores_.rows()), sum_chunk);
}

LossSums LocalDataTerm::update_probabilities(const Executor& executor) {
  probabilities_.resize(scores_.rows(), scores_.cols());
  const auto sum_chunk = [&](Index begin, Index end) {
    double loss = 0.0;
    for (Index position = begin; position < end; ++position) {
      probabilities_.col(position) = scores_.col(position);
      loss += rows_.costs[position] *
              problem_.loss.differentiate(probabilities_.col(position), rows_.labels[position]);
    }
    return LossSums{.loss = loss, .envelope = {.loss = loss}};
  };
  Eigen::ArrayXd weights = Eigen::ArrayXd::Map(rows_.costs.data(), rows_.size());
  const LossSums sums =
      envelopes_ ? update_envelope_duals(weights, executor)
                 : executor.sum_chunks(rows_.size(), estimate_loss_work(scores_.rows()), sum_chunk);
  if (!envelopes_ && problem_.allows_float32() && rows_.size() >= kMinSampledRows)
    sample_flat_rows(probabilities_, weights);
  hessian_rows_ = {};
  for (Index position = 0; position < rows_.size(); ++position) {
    if (!(weights[position] > 0.0)) continue;
    hessian_rows_.positions.push_back(position);
    hessian_rows_.indices.push_back(rows_.indices[position]);
    hessian_rows_.weights.push_back(weights[position]);
  }
  return sums;
}

void LocalDataTerm::add_gradient(const RowValues& q, MutableVectorView total,
                                 const Executor& executor) const {
  std::vector<Index> positions;
  std::vector<Index> indices;
  for (Index position = 0; position < rows_.size(); ++position) {
    const bool has_zero_dual =
        q(rows_.labels[position], position) == 1.0 && (q.col(position) != 0.0).count() == 1;
    if (has_zero_dual) continue;
    positions.push_back(position);
    indices.push_back(rows_.indices[position]);
  }
  const auto load_gradient = [&](Index index, VectorLoss::Output values) {
    const Index position = positions[index];
    values = -rows_.costs[position] * q.col(position);
    VectorLoss::convert_to_dual(values, rows_.labels[position]);
  };
  compute_multioutput_products(
      problem_.matrix(), indices,
      {q.rows(), nullptr, load_gradient, std::span(total.data(), total.size())}, executor);
}

double LocalDataTerm::get_hessian_fraction() const {
  return static_cast<double>(hessian_rows_.indices.size() + 1) / (get_row_count() + 1.0);
}

void LocalDataTerm::add_hessian_product(const Vector& vector, Vector& total,
                                        const Executor& executor) const {
  const RowValues& p = get_hessian_probabilities();
  const auto apply_hessian = [&](Index index, VectorLoss::Output values) {
    const Index position = hessian_rows_.positions[index];
    VectorLoss::apply_hessian(p.col(position), rows_.labels[position], values);
    values *= hessian_rows_.weights[index];
  };
  compute_multioutput_products(
      problem_.matrix(), hessian_rows_.indices,
      {p.rows(), vector.data(), apply_hessian, as_span(total), false, problem_.allows_float32()},
      executor);
}

void LocalDataTerm::apply_row_hessians(RowValues& changes) const {
  Eigen::ArrayXd factors = Eigen::ArrayXd::Zero(rows_.size());
  for (Index index = 0; index < std::ssize(hessian_rows_.positions); ++index) {
    const Index position = hessian_rows_.positions[index];
    factors[position] = hessian_rows_.weights[index] / rows_.costs[position];
  }
  for (Index position = 0; position < rows_.size(); ++position) {
    VectorLoss::apply_hessian(get_hessian_probabilities().col(position), rows_.labels[position],
                              changes.col(position));
    changes.col(position) *= factors[position];
  }
}

Vector LocalDataTerm::sum_column_curvatures(bool squares_entries, const Executor& executor) const {
  const RowValues& p = get_hessian_probabilities();
  Vector total = Vector::Zero(problem_.model_size());
  total.tail(p.rows()).setConstant(get_intercept_damping());
  const auto load_curvatures = [&](Index index, VectorLoss::Output values) {
    values = hessian_rows_.weights[index] * compute_variance(p.col(hessian_rows_.positions[index]));
  };
  compute_multioutput_products(
      problem_.matrix(), hessian_rows_.indices,
      {p.rows(), nullptr, load_curvatures, as_span(total), squares_entries}, executor);
  return total;
}

std::vector<Eigen::MatrixXd> LocalDataTerm::estimate_hessian_blocks(
    const BlockRequest& request, const Executor& executor) const {
  const RowValues& p = get_hessian_probabilities();
  std::vector<Eigen::MatrixXd> blocks;
  Eigen::ArrayXd weights(hessian_rows_.weights.size());
  const auto add_block = [&](Index first, Index second) {
    for (Index index = 0; index < weights.size(); ++index) {
      const auto row = p.col(hessian_rows_.positions[index]);
      weights[index] = hessian_rows_.weights[index] *
                       (first == second ? compute_variance(row[first]) : row[first] * row[second]);
    }
    blocks.push_back(estimate_gram(problem_.problems, hessian_rows_.indices, weights,
                                   request.sample_fraction * get_row_count(), request.shift,
                                   executor));
    blocks.back().bottomRightCorner(1, 1).array() += get_intercept_damping();
  };
  for (Index first = 0; first < p.rows(); ++first) {
    if (!request.is_coupled) add_block(first, first);
    for (Index second = 0; second < first && request.is_coupled; ++second) add_block(first, second);
  }
  return blocks;
}

CertificateSums LocalDataTerm::sum_certificate_terms(const RowValues& q,
                                                     const Executor& executor) const {
  using enum CertificateSums::Column;
  const VectorLoss& function = problem_.loss;
  const Index count = q.rows();
  const double formula_error = bound_sum_error(static_cast<double>(count + 4));
  const auto sum_chunk = [&](Index begin, Index end) {
    CertificateSums sums{{}, Eigen::ArrayXXd::Zero(count, kColumnCount)};
    Eigen::ArrayXd values;
    for (Index position = begin; position < end; ++position) {
      const auto scores = scores_.col(position);
      const Index label = rows_.labels[position];
      const double cost = rows_.costs[position];
      const double norm = std::sqrt(problem_.get_squared_row_norm(rows_.indices[position]));
      values = scores;
      const double loss = function.differentiate(values, label);
      const auto gap = function.compute_fenchel_young_gap(scores, label, loss, q.col(position));
      values = q.col(position);
      VectorLoss::convert_to_dual(values, label);
      const double error =
          score_errors_[position] + (bound_sum_error(0.0) * scores.abs().maxCoeff());
      // Bounds the 1-norm of the gradient of the row's gap, within that error of the scores.
      const double slope = 2.0 * (function.bound_slope(scores, label, loss, error) + values[label]);
      sums.gap.loss += cost * loss;
      sums.gap.fenchel_young_gap += cost * gap.value;
      sums.gap.rounding_error += cost * ((error * slope) + (formula_error * gap.magnitude));
      sums.by_class.col(kDualMagnitudes) += cost * values.abs();
      sums.by_class(label, kNorms) += cost * norm;
      sums.by_class(label, kDualNorms) += 2.0 * cost * values[label] * norm;
      sums.by_class(label, kScoreRanges) +=
          cost * (scores[label] - scores.minCoeff() + (2.0 * error));
    }
    return sums;
  };
  return executor.sum_chunks(rows_.size(), 3.0 * estimate_loss_work(count), sum_chunk);
}

}  // namespace swiftmargin::multiclass
