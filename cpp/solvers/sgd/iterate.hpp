#pragma once

#include <algorithm>
#include <span>
#include <utility>

#include "base/allocator.hpp"
#include "solvers/momentum/paired_vectors.hpp"
#include "solvers/momentum/three_sequence.hpp"

namespace swiftmargin::sgd {

/// The iterate of plain or accelerated SGD and its running average, in lazy form: a step updates
/// only the nonzero coordinates of the gradient. See ThreeSequence for p, u and s.
///
/// Plain SGD has w = p and does not use u. With w_j = p_j + s_j u_j, the sum of w_1 to w_k is
/// k p + S u - z, where S is the sum of the s_j, and z cancels the contribution of each update to
/// earlier terms. Under Theorem 2's schedule, the average weights w_j by t_j.
class Iterate {
 public:
  Iterate(Index size, bool has_sparse_steps, bool is_accelerated, bool is_averaged)
      : vectors_(size, !(has_sparse_steps && is_accelerated)),
        correction_(is_averaged ? size : 0),
        is_accelerated_(is_accelerated),
        is_averaged_(is_averaged) {}

  [[nodiscard]] Schedule& get_schedule() { return sequence_.schedule; }

  /// Restarts from w and v, which have equal lengths and are padded with zeros.
  void reset(std::span<const double> w, std::span<const double> v, const Schedule& schedule) {
    sequence_ = {.schedule = schedule};
    weight_sum_ = scale_sum_ = 0.0;
    std::ranges::fill(correction_, 0.0);
    const double kappa = schedule.kappa();
    // Newly allocated pages are already zero, and writing the padding would fault them in.
    const Index end = std::exchange(is_zero_, false) ? std::ssize(w) : vectors_.size();
    for (Index index = 0; index < end; ++index) {
      const bool is_padding = index >= std::ssize(w);
      const double difference = is_padding ? 0.0 : w[index] - v[index];
      vectors_.p(index)[0] = is_padding ? 0.0 : v[index] + (kappa * difference);
      if (is_accelerated_) vectors_.u(index)[0] = difference;
    }
  }

  void read_w(AlignedVector<double>& w) const { read_combination(sequence_.get_w_factor(), w); }
  void read_v(AlignedVector<double>& v) const {
    read_combination(sequence_.get_w_factor() - sequence_.scale, v);
  }

  /// Reads the average of the iterates if averaging is enabled, else w.
  void read_output(AlignedVector<double>& output) const {
    if (weight_sum_ == 0.0) return read_w(output);
    read_combination(scale_sum_ / weight_sum_, output);
    const double normalizer = 1.0 / weight_sum_;
    for (Index index = 0; index < vectors_.size(); ++index) {
      output[index] -= normalizer * correction_[index];
    }
  }

  /// Advances the schedule. The next three functions then read the new extrapolated point, zeta.
  void extrapolate() {
    if (is_accelerated_) step_ = sequence_.advance();
  }
  void read_zeta(AlignedVector<double>& zeta) const { read_combination(step_.zeta_factor, zeta); }
  [[nodiscard]] double get_zeta(Index index) const { return get_entry(step_.zeta_factor, index); }
  template <class Stream>
  [[nodiscard]] double dot_zeta(const Stream& stream) const {
    return is_accelerated_ ? vectors_.dot(stream, step_.zeta_factor)[0]
                           : stream.dot(&vectors_.p(0))[0];
  }

  /// Invalidates zeta. The updates that follow must sum to step * gradient.
  void begin_update() {
    if (step_.rescale_factor != 1.0) [[unlikely]] {
      rescale_u();
    }
    if (!is_averaged_) return;
    correction_factor_ = (weight_sum_ * step_.p_factor) + (scale_sum_ * step_.u_factor);
    // With equal weights the first, largest s_j would dominate S, and S u - z would lose precision.
    const double weight = std::max(sequence_.schedule.t, 1.0);
    weight_sum_ += weight;
    if (is_accelerated_) scale_sum_ += weight * sequence_.get_w_factor();
  }

  template <class Row>
  void apply_update(const Row& row, double factor) {
    const Pack<1> p_factor(factor * step_.p_factor);
    if (is_accelerated_) {
      vectors_.add(row, p_factor, Pack<1>(factor * step_.u_factor));
    } else {
      add_scaled(row, p_factor, &vectors_.p(0));
    }
    if (is_averaged_) add_scaled(row, factor * correction_factor_, correction_.data());
  }

  void apply_update_at(Index index, double amount) {
    vectors_.p(index)[0] += amount * step_.p_factor;
    if (is_accelerated_) vectors_.u(index)[0] += amount * step_.u_factor;
    if (is_averaged_) correction_[index] += amount * correction_factor_;
  }

 private:
  [[nodiscard]] double get_entry(double u_factor, Index index) const {
    return vectors_.p(index)[0] + (is_accelerated_ ? u_factor * vectors_.u(index)[0] : 0.0);
  }

  /// values = p + u_factor u
  void read_combination(double u_factor, AlignedVector<double>& values) const {
    values.resize(vectors_.size());
    for (Index index = 0; index < vectors_.size(); ++index) {
      values[index] = get_entry(u_factor, index);
    }
  }

  [[gnu::noinline]] void rescale_u() {
    for (Index index = 0; index < std::ssize(correction_); ++index) {
      correction_[index] -= scale_sum_ * vectors_.u(index)[0];
    }
    scale_sum_ = 0.0;
    vectors_.scale_u(step_.rescale_factor);
  }

  PairedVectors<Pack<1>> vectors_;
  AlignedVector<double> correction_;  ///< z
  ThreeSequence sequence_;
  ThreeSequence::Step step_{.zeta_factor = 0.0,
                            .center_factor = 0.0,
                            .gamma = 1.0,
                            .rescale_factor = 1.0,
                            .p_factor = -1.0,
                            .u_factor = 0.0};
  double weight_sum_ = 0.0;
  double scale_sum_ = 0.0;  ///< S
  double correction_factor_ = 0.0;
  bool is_accelerated_;
  bool is_averaged_;
  bool is_zero_ = true;
};

}  // namespace swiftmargin::sgd
