#include "problem/multiclass/line_search.hpp"

namespace swiftmargin::multiclass {

std::vector<LineDerivatives> differentiate_line(const Problem& problem, const LabeledRows& rows,
                                                const RowEnvelopes* envelopes,
                                                const RowLine& load_row,
                                                std::span<const double> step_sizes,
                                                const Executor& executor) {
  const Index count = problem.class_count();
  const auto differentiate = [&](double step_size) {
    const auto sum_chunk = [&](Index begin, Index end) __attribute__((flatten)) {
      LineDerivatives sums;
      Eigen::ArrayXd q(count);
      Eigen::ArrayXd change(count);
      Eigen::ArrayXXd workspace(count, 2);
      for (Index position = begin; position < end; ++position) {
        const Index label = rows.labels[position];
        double cost = rows.costs[position];
        load_row(position, q, change);
        q += step_size * change;
        const auto relative_change = change - change[label];
        if (envelopes == nullptr) {
          problem.loss.differentiate(q, label);
        } else {
          workspace.col(0) = q;
          envelopes->find_dual(position, workspace.col(0), q, workspace.col(1));
        }
        double mean = (q * relative_change).sum();
        sums.first += cost * mean;
        if (envelopes != nullptr) {
          cost *= envelopes->convert_to_hessian(position, q);
          mean = (q * relative_change).sum();
        }
        sums.second += cost * (q * (relative_change - mean).square()).sum();
      }
      return sums;
    };
    return executor.sum_chunks(rows.size(), estimate_loss_work(count), sum_chunk);
  };
  std::vector<LineDerivatives> results(step_sizes.size());
  std::ranges::transform(step_sizes, results.begin(), differentiate);
  return results;
}

}  // namespace swiftmargin::multiclass
