#pragma once

#include <span>

#include "base/index.hpp"

namespace swiftmargin {

/// The weights of several problems in the caller's memory, filled one finished problem at a time.
/// They are stored by column, with the problems of a column adjacent, as prediction reads them.
class Weights {
 public:
  Weights(std::span<double> values, Index problem_count)
      : values_(values), problem_count_(problem_count) {}

  [[nodiscard]] Index column_count() const { return std::ssize(values_) / problem_count_; }

  [[nodiscard]] double get_weight(Index column, Index problem) const {
    return values_[(column * problem_count_) + problem];
  }
  void set_weight(Index column, Index problem, double value) const {
    values_[(column * problem_count_) + problem] = value;
  }

  /// Copies a problem's weights to the start of `destination`.
  void load_problem(Index problem, std::span<double> destination) const {
    for (Index column = 0; column < column_count(); ++column) {
      destination[column] = get_weight(column, problem);
    }
  }

  /// Sets a problem's weights to `scale` times the start of `source`, or to 0 if that is empty.
  void store_problem(Index problem, std::span<const double> source, double scale) const {
    for (Index column = 0; column < column_count(); ++column) {
      set_weight(column, problem, source.empty() ? 0.0 : scale * source[column]);
    }
  }

  /// The storage of a single problem, in which a solver may work. Empty if there are several.
  [[nodiscard]] std::span<double> get_contiguous_storage() const {
    return problem_count_ == 1 ? values_ : std::span<double>();
  }

 private:
  std::span<double> values_;
  Index problem_count_;
};

}  // namespace swiftmargin
