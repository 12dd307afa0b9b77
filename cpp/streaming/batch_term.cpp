#include "streaming/batch_term.hpp"

#include "losses/multinomial.hpp"
#include "losses/registry.hpp"
#include "matrix/gram.hpp"
#include "matrix/multioutput_products.hpp"
#include "matrix/products.hpp"

namespace swiftmargin::streaming {
namespace {

constexpr int kLanes = 4;

/// Each row's l', l'' and, if requested, l.
struct RowLosses {
  Eigen::ArrayXd first, second, values;
};

RowLosses evaluate_rows(const Loss& loss, Eigen::ArrayXd scores, Eigen::ArrayXd targets,
                        bool needs_values) {
  const Index count = scores.size();
  const Index padded_count = (count + kLanes - 1) / kLanes * kLanes;
  for (Eigen::ArrayXd* input : {&scores, &targets}) {
    input->conservativeResize(padded_count);
    input->tail(padded_count - count).setOnes();
  }
  RowLosses rows{scores, scores, scores};
  visit_loss(loss, [&](const auto& function) {
    for (Index begin = 0; begin < padded_count; begin += kLanes) {
      const Pack<kLanes> score = scores.segment<kLanes>(begin);
      const Pack<kLanes> target = targets.segment<kLanes>(begin);
      const auto derivatives = function.compute_derivatives(score, target);
      rows.first.segment<kLanes>(begin) = derivatives.first;
      rows.second.segment<kLanes>(begin) = derivatives.second;
      if (needs_values) rows.values.segment<kLanes>(begin) = function.compute_value(score, target);
    }
  });
  for (Eigen::ArrayXd* output : {&rows.first, &rows.second, &rows.values}) {
    output->conservativeResize(count);
  }
  return rows;
}

/// Views the entries of an array in storage order.
auto flatten_array(const Eigen::ArrayXXd& values) {
  return Eigen::ArrayXd::Map(values.data(), values.size());
}

/// Each row's target in `problem`, or its class index for a vector loss.
Eigen::ArrayXd expand_targets(const Batch& batch, Index problem) {
  const Index row_count = batch.data.n_rows();
  const Targets& targets = batch.targets;
  if (!targets.is_binary()) {
    return Eigen::ArrayXd::Map(targets.values.data() + (problem * row_count), row_count);
  }
  Eigen::ArrayXd values = Eigen::ArrayXd::Constant(row_count, -1.0);
  if (!batch.has_vector_loss()) {
    for (const Index row : targets.get_positive_rows(problem)) values[row] = 1.0;
    return values;
  }
  for (Index label = 0; label < targets.problem_count; ++label) {
    for (const Index row : targets.get_positive_rows(label)) {
      values[row] = static_cast<double>(label);
    }
  }
  return values;
}

}  // namespace

BatchTerm::BatchTerm(const Batch& batch, const Matrix& matrix, RowIndices rows,
                     std::span<const double> shift, Index problem)
    : batch_(batch),
      matrix_(matrix),
      rows_(rows),
      shift_(shift),
      is_vector_loss_(batch.has_vector_loss()),
      costs_(rows.size()),
      targets_(rows.size()),
      scores_(is_vector_loss_ ? batch.targets.problem_count : 1, std::ssize(rows)),
      loss_derivatives_(scores_.rows(), scores_.cols()),
      curvatures_(scores_.rows(), scores_.cols()) {
  const Eigen::ArrayXd targets = expand_targets(batch, problem);
  for (Index position = 0; position < std::ssize(rows); ++position) {
    costs_[position] = batch.row_costs[rows[position]];
    targets_[position] = targets[rows[position]];
  }
}

void BatchTerm::shift_intercepts(Vector& model, double sign) const {
  const Index count = get_output_count();
  for (Index column = 0; column < std::ssize(shift_); ++column) {
    model.tail(count) += (sign * shift_[column]) * model.segment(column * count, count);
  }
}

Vector BatchTerm::convert_gradient(Vector gradient) const {
  const Index count = get_output_count();
  if (!batch_.intercept.is_fitted) gradient.tail(count).setZero();
  for (Index column = 0; column < std::ssize(shift_); ++column) {
    gradient.segment(column * count, count) -= shift_[column] * gradient.tail(count);
  }
  return gradient;
}

Eigen::ArrayXXd BatchTerm::multiply_rows(Vector model, const Executor& executor) const {
  shift_intercepts(model, -1.0);
  Eigen::ArrayXXd products(scores_.rows(), scores_.cols());
  if (is_vector_loss_) {
    const auto store = [&](Index position, Multinomial::Input values) {
      products.col(position) = values;
    };
    compute_multioutput_products(matrix_, rows_, {get_output_count(), model.data(), store},
                                 executor);
  } else {
    multiply(matrix_, rows_, model.data(), products.data(), executor);
    products += model[matrix_.n_columns];
  }
  return products;
}

Vector BatchTerm::sum_rows(const Eigen::ArrayXXd& factors, bool squares_entries,
                           const Executor& executor) const {
  Vector total = Vector::Zero(get_output_count() * (matrix_.n_columns + 1));
  if (is_vector_loss_) {
    const auto load = [&](Index position, Multinomial::Output values) {
      values = factors.col(position);
    };
    compute_multioutput_products(
        matrix_, rows_, {get_output_count(), nullptr, load, as_span(total), squares_entries},
        executor);
  } else {
    (squares_entries ? add_squares : add_transposed)(
        matrix_, rows_, factors.data(), as_span(total).first(matrix_.n_columns), executor);
    total[matrix_.n_columns] = factors.sum();
  }
  return total;
}

void BatchTerm::set_model(const Vector& model, const Executor& executor) {
  scores_ = multiply_rows(model, executor);
}

void BatchTerm::set_direction(const Vector& direction, const Executor& executor) {
  score_changes_ = multiply_rows(direction, executor);
}

LineDerivatives BatchTerm::differentiate_along_direction(double step_size) const {
  if (!is_vector_loss_) {
    const auto changes = flatten_array(score_changes_);
    const RowLosses rows =
        evaluate_rows(batch_.loss, flatten_array(scores_) + (step_size * changes), targets_, false);
    return {.first = (costs_ * rows.first * changes).sum(),
            .second = (costs_ * rows.second * changes.square()).sum()};
  }
  LineDerivatives sums;
  Eigen::ArrayXd probabilities;
  Eigen::ArrayXd changes;
  for (Index position = 0; position < costs_.size(); ++position) {
    changes = score_changes_.col(position) - score_changes_(get_label(position), position);
    probabilities = scores_.col(position) + (step_size * changes);
    Multinomial::apply_softmax(probabilities, get_label(position));
    const double mean = (probabilities * changes).sum();
    sums.first += costs_[position] * mean;
    sums.second += costs_[position] * (probabilities * (changes - mean).square()).sum();
  }
  return sums;
}

double BatchTerm::update_derivatives() {
  if (!is_vector_loss_) {
    const RowLosses rows = evaluate_rows(batch_.loss, flatten_array(scores_), targets_, true);
    Eigen::ArrayXd::Map(loss_derivatives_.data(), costs_.size()) = costs_ * rows.first;
    Eigen::ArrayXd::Map(curvatures_.data(), costs_.size()) = costs_ * rows.second;
    return (costs_ * rows.values).sum();
  }
  double sum = 0.0;
  curvatures_ = scores_;
  for (Index position = 0; position < costs_.size(); ++position) {
    const Index label = get_label(position);
    sum += costs_[position] * Multinomial::apply_softmax(curvatures_.col(position), label);
    loss_derivatives_.col(position) = curvatures_.col(position);
    Multinomial::convert_to_dual(loss_derivatives_.col(position), label);
    loss_derivatives_.col(position) *= -costs_[position];
  }
  return sum;
}

Vector BatchTerm::compute_gradient(const Executor& executor) const {
  return convert_gradient(sum_rows(loss_derivatives_, false, executor));
}

Vector BatchTerm::multiply_hessian(const Vector& vector, const Executor& executor) const {
  Vector shifted;
  if (!shift_.empty()) shift_intercepts(shifted = vector, -1.0);
  const Vector& model = shift_.empty() ? vector : shifted;
  Vector total = Vector::Zero(vector.size());
  if (is_vector_loss_) {
    const auto transform = [&](Index position, Multinomial::Output values) {
      Multinomial::apply_hessian(curvatures_.col(position), get_label(position), values);
      values *= costs_[position];
    };
    compute_multioutput_products(
        matrix_, rows_, {get_output_count(), model.data(), transform, as_span(total)}, executor);
  } else {
    add_gram_product(matrix_, rows_, curvatures_.data(), model.data(), model[matrix_.n_columns],
                     as_span(total), executor);
  }
  return convert_gradient(std::move(total));
}

Eigen::ArrayXd BatchTerm::get_curvatures(Index first, Index second) const {
  if (!is_vector_loss_) return flatten_array(curvatures_);
  const Eigen::ArrayXd weighted = costs_ * curvatures_.row(first).transpose();
  if (first != second) return -weighted * curvatures_.row(second).transpose();
  Eigen::ArrayXd complements = 1.0 - curvatures_.row(first).transpose();
  for (Index position = 0; position < costs_.size(); ++position) {
    if (complements[position] > 0.5) continue;
    // 1 - p would cancel, and make the Hessian indefinite.
    const auto row = curvatures_.col(position);
    complements[position] = row.head(first).sum() + row.tail(row.size() - first - 1).sum();
  }
  return weighted * complements;
}

Eigen::ArrayXXd BatchTerm::compute_output_curvatures() const {
  Eigen::ArrayXXd factors(scores_.rows(), scores_.cols());
  for (Index output = 0; output < get_output_count(); ++output) {
    factors.row(output) = get_curvatures(output, output).transpose();
  }
  return factors;
}

Eigen::MatrixXd BatchTerm::compute_hessian_block(Index first, Index second,
                                                 const Executor& executor) const {
  const Index last = matrix_.n_columns;
  Eigen::MatrixXd gram = Eigen::MatrixXd::Zero(last + 1, last + 1);
  const bool is_shifted = std::ranges::any_of(shift_, [](double mean) { return mean != 0.0; });
  add_to_gram(batch_.data, rows_, get_curvatures(first, second).data(),
              {.shift = shift_.first(is_shifted ? last : 0)}, gram, executor);
  if (!batch_.intercept.is_fitted) gram.row(last).setZero();
  return gram.selfadjointView<Eigen::Lower>();
}

}  // namespace swiftmargin::streaming
