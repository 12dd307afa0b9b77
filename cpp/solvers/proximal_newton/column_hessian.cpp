#include "solvers/proximal_newton/column_hessian.hpp"

#include <Eigen/Cholesky>
#include <algorithm>
#include <array>
#include <atomic>
#include <numeric>
#include <utility>

#include "matrix/row_kernels.hpp"

namespace swiftmargin::proximal_newton {
namespace {

constexpr int kHistorySize = 4;

/// An exchange between two threads takes about as long as they save on a column of this work.
constexpr double kMinSharedWork = 700.0;

/// Threads run this many coordinates at a time, so a sweep can adapt to contention for the cores.
constexpr Index kSegmentSize = 1024;

/// A shard's part of a product. A thread is never two coordinates ahead, so it alternates two.
struct alignas(64) Message {
  std::atomic<Index> index{-1};
  double product = 0.0;
};

int choose_shard_count(const CompactMatrix& columns, RowIndices slots, int thread_count) {
  double total_work = 0.0;
  double shared_count = 0.0;
  for (const Index slot : slots) {
    const double work =
        columns.get_work_per_entry() * static_cast<double>(columns.count_entries({&slot, 1}));
    if (work < kMinSharedWork) continue;
    total_work += work;
    shared_count += 1.0;
  }
  if (total_work < 1e5) return 1;
  // Every thread reads every other's message, so the cost of an exchange grows with their number.
  const double count = 2.0 * std::sqrt(total_work / (shared_count * kMinSharedWork));
  return static_cast<int>(std::min<double>(count, thread_count));
}

/// The offset of a column's first entry in `row` or after it.
template <class Column>
Index find_offset(const Column& column, Index row) {
  if constexpr (Column::kDense) {
    return row;
  } else {
    return std::lower_bound(column.columns, column.columns + column.size, row) - column.columns;
  }
}

template <class Column>
void prefetch_start(const Column& column) {
  for (Index entry = 0; entry < std::min<Index>(column.size, 64); entry += 8) {
    __builtin_prefetch(column.values + entry);
    if constexpr (!Column::kDense) __builtin_prefetch(column.columns + entry);
  }
}

}  // namespace

ColumnHessian::ColumnHessian(const CompactMatrix& columns, RowIndices slots,
                             const Vector& curvatures, bool has_free_intercept,
                             CompactMatrix& storage, const Executor& executor)
    : columns_(&columns),
      slots_(slots.begin(), slots.end()),
      shard_count_(choose_shard_count(columns, slots, executor.n_threads())),
      part_offsets_(slots.size() * (shard_count_ + 1)),
      work_per_entry_(columns.get_work_per_entry()),
      scaled_scores_(Vector::Zero(curvatures.size())),
      sweep_start_{Vector::Zero(std::ssize(slots)), scaled_scores_} {
  total_curvature = curvatures.sum();
  uncentered_diagonal.resize(std::ssize(slots));
  means.setZero(std::ssize(slots));
  const Vector roots = curvatures.cwiseSqrt();
  const auto measure_column = [&](Index coordinate) {
    columns_->visit_row(slots_[coordinate], [&](const auto& column) {
      uncentered_diagonal[coordinate] = factor_ * factor_ * compute_squared_norm(column);
      if (has_free_intercept && total_curvature > 0.0) {
        means[coordinate] = factor_ * dot(column, roots.data()) / total_curvature;
      }
      for (int shard = 1; shard <= shard_count_; ++shard) {
        part_offsets_[(coordinate * (shard_count_ + 1)) + shard] =
            find_offset(column, roots.size() * shard / shard_count_);
      }
    });
  };
  const Index entry_count = columns.count_entries(slots);
  count_entries(entry_count);
  if (roots.minCoeff() == roots.maxCoeff()) {
    factor_ = roots[0];
    executor.for_each_chunk(std::ssize(slots), work / static_cast<double>(slots.size()),
                            [&](Index begin, Index end) {
                              for (Index index = begin; index < end; ++index) measure_column(index);
                            });
  } else {
    columns_ = &storage;
    std::iota(slots_.begin(), slots_.end(), Index{0});
    storage.assign_scaled(columns, slots, roots.data(), measure_column, executor);
  }
}

void ColumnHessian::count_entries(Index entry_count) {
  entries_read += static_cast<double>(entry_count);
  work += 10.0 + (static_cast<double>(entry_count) * work_per_entry_);
}

template <class Action>
decltype(auto) ColumnHessian::visit_part(Index coordinate, int shard, const Action& action) {
  const Index* const offsets = &part_offsets_[(coordinate * (shard_count_ + 1)) + shard];
  return columns_->visit_row(slots_[coordinate], [&]<class Column>(Column part) {
    part.values += offsets[0];
    part.size = offsets[1] - offsets[0];
    if constexpr (!Column::kDense) part.columns += offsets[0];
    return action(part, scaled_scores_.data() + (Column::kDense ? offsets[0] : 0));
  });
}

[[gnu::noinline]] double ColumnHessian::sweep_shards(int first_shard, int end_shard,
                                                     std::span<const Index> order,
                                                     const StepRule& rule, std::span<Visit> visits,
                                                     const SumParts& sum_parts) {
  double mean_score = mean_score_;
  for (Index index = 0; index < std::ssize(order); ++index) {
    const Index coordinate = order[index];
    const Index next = order[std::min(index + 1, std::ssize(order) - 1)];
    double sum = 0.0;
    for (int shard = first_shard; shard < end_shard; ++shard) {
      visit_part(next, shard, [](const auto& part, double*) { prefetch_start(part); });
      sum += visit_part(coordinate, shard,
                        [](const auto& part, const double* scores) { return dot(part, scores); });
    }
    if (sum_parts) sum = sum_parts(index, sum);
    const double product = (factor_ * sum) - (total_curvature * means[coordinate] * mean_score);
    const double change = rule(coordinate, product);
    if (first_shard == 0) visits[index] = {product, change};
    for (int shard = first_shard; shard < end_shard && change != 0.0; ++shard) {
      visit_part(coordinate, shard, [&](const auto& part, double* scores) {
        add_scaled(part, factor_ * change, scores);
      });
    }
    mean_score += means[coordinate] * change;
  }
  return mean_score;
}

bool ColumnHessian::try_sweep_concurrently(std::span<const Index> order, const StepRule& rule,
                                           std::span<Visit> visits, const Executor& executor) {
  std::vector<std::array<Message, 2>> messages(shard_count_);
  double mean_score = 0.0;
  const auto run_shard = [&](int shard, SpinWait& spin_wait) {
    const auto sum_parts = [&](Index index, double product) {
      Message& own = messages[shard][index % 2];
      own.product = product;
      own.index.store(index, std::memory_order_release);
      double sum = 0.0;
      for (const auto& sent : messages) {
        const Message& message = sent[index % 2];
        spin_wait.wait_until_equal(message.index, index);
        sum += message.product;
      }
      return sum;
    };
    const double result = sweep_shards(shard, shard + 1, order, rule, visits, sum_parts);
    if (shard == 0) mean_score = result;
  };
  if (!executor.try_run_concurrently(shard_count_, run_shard)) return false;
  mean_score_ = mean_score;
  return true;
}

void ColumnHessian::sweep(std::span<const Index> order, const StepRule& rule,
                          std::span<Visit> visits, const Executor& executor) {
  // Short columns come first, on one thread.
  std::vector<Index> sorted_order(order.begin(), order.end());
  const auto is_short = [&](Index coordinate) {
    return shard_count_ == 1 ||
           work_per_entry_ * static_cast<double>(get_column_size(coordinate)) < kMinSharedWork;
  };
  const Index short_count =
      std::ranges::stable_partition(sorted_order, is_short).begin() - sorted_order.begin();
  std::vector<Visit> sorted_visits(order.size());
  for (Index begin = 0, end = 0; begin < std::ssize(order); begin = end) {
    executor.check_cancelled();
    end = std::min(begin + kSegmentSize, begin < short_count ? short_count : std::ssize(order));
    const auto segment = std::span(sorted_order).subspan(begin, end - begin);
    const auto results = std::span(sorted_visits).subspan(begin);
    if (begin < short_count || !try_sweep_concurrently(segment, rule, results, executor)) {
      mean_score_ = sweep_shards(0, shard_count_, segment, rule, results, {});
    }
  }
  Index next_short = 0;
  Index next_long = short_count;
  for (Index index = 0; index < std::ssize(order); ++index) {
    visits[index] = sorted_visits[is_short(order[index]) ? next_short++ : next_long++];
    count_entries(get_column_size(order[index]));
    if (visits[index].change != 0.0) count_entries(get_column_size(order[index]));
  }
}

void ColumnHessian::add_column(Index coordinate, double factor, Vector& scores) {
  columns_->visit_row(slots_[coordinate], [&](const auto& column) {
    count_entries(column.size);
    add_scaled(column, factor_ * factor, scores.data());
  });
}

void ColumnHessian::set_entry(Direction& direction, Index coordinate, double value) {
  const double change = value - std::exchange(direction.step[coordinate], value);
  if (change != 0.0) add_column(coordinate, change, direction.scores);
}

double ColumnHessian::compute_slope(const Face& face, const Direction& direction) const {
  return face.gradient.dot(direction.step) + scaled_scores_.dot(direction.scores) -
         (total_curvature * mean_score_ * means.dot(direction.step));
}

double ColumnHessian::compute_curvature(const Face& face, const Direction& first,
                                        const Direction& second) const {
  return first.scores.dot(second.scores) + first.step.cwiseProduct(face.ridge).dot(second.step) -
         (total_curvature * means.dot(first.step) * means.dot(second.step));
}

FaceStep ColumnHessian::accelerate(const Face& face, const Executor& /*executor*/) {
  const Index size = face.step.size();
  work += 10.0 * static_cast<double>(size + scaled_scores_.size());
  if (std::ssize(history_) == kHistorySize) history_.pop_back();
  history_.push_front({face.step - sweep_start_.step, scaled_scores_ - sweep_start_.scores});
  sweep_start_ = {face.step, scaled_scores_};

  Eigen::Matrix<double, kHistorySize, kHistorySize> curvatures;
  Eigen::Vector<double, kHistorySize> slopes;
  curvatures.setZero();
  slopes.setZero();
  for (Index row = 0; row < std::ssize(history_); ++row) {
    for (Index coordinate = 0; coordinate < size; ++coordinate) {
      if (face.weights[coordinate] == 0.0) set_entry(history_[row], coordinate, 0.0);
    }
    slopes[row] = compute_slope(face, history_[row]);
    for (Index column = 0; column <= row; ++column) {
      curvatures(row, column) = compute_curvature(face, history_[row], history_[column]);
    }
  }
  const Eigen::Vector<double, kHistorySize> factors = -curvatures.ldlt().solve(slopes);

  // Projecting onto the face may spoil the step, so it gets a second, shorter trial.
  for (const double step_size : {1.0, 0.4}) {
    Direction trial{Vector::Zero(size), Vector::Zero(scaled_scores_.size())};
    for (Index index = 0; index < std::ssize(history_); ++index) {
      trial.step += (step_size * factors[index]) * history_[index].step;
      trial.scores += (step_size * factors[index]) * history_[index].scores;
    }
    for (Index coordinate = 0; coordinate < size; ++coordinate) {
      const double weight = face.weights[coordinate];
      if (weight * (weight + trial.step[coordinate]) < 0.0) set_entry(trial, coordinate, -weight);
    }
    const double decrease =
        -compute_slope(face, trial) - (0.5 * compute_curvature(face, trial, trial));
    if (!(decrease > 0.0)) continue;
    scaled_scores_ += trial.scores;
    mean_score_ += means.dot(trial.step);
    for (Direction* total : {&sweep_start_, &history_.front()}) {
      total->step += trial.step;
      total->scores += trial.scores;
    }
    return {std::move(trial.step), decrease};
  }
  return {};
}

}  // namespace swiftmargin::proximal_newton
