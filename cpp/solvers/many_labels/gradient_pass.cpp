#include "solvers/many_labels/gradient_pass.hpp"

#include <algorithm>
#include <array>

#include "losses/registry.hpp"
#include "solvers/many_labels/row_blocks.hpp"

namespace swiftmargin::many_labels {
namespace {

/// A pass computes the scores, derivatives and gradient of one block of rows in separate loops, so
/// that each loop is instantiated per row type or per loss, and not per combination.
constexpr Index kBlockSize = 32;

/// The float32 sums move to float64 after this many rows, or after a few for each column.
constexpr Index kMinSegmentRows = 8192;

/// Beyond this, the loss is extended linearly, since its exponentials would be denormal in float32.
constexpr float kMaxLogit = 40.0F;

}  // namespace

struct GradientPass::Block {
  RowIndices rows;
  std::array<Lanes, kBlockSize> values;  ///< The scores, and then the first derivatives.
  std::array<Lanes, kBlockSize> curvatures;
};

GradientPass::GradientPass(const ProblemSet& problems)
    : problems_(problems),
      models_(problems.matrix().n_columns + 1),
      positive_lanes_(problems.matrix().n_rows),
      totals_(kLanes, (kSumCount * models_.size()) + 1) {}

double GradientPass::estimate_row_work(const ProblemSet& problems) {
  const Matrix& matrix = problems.matrix();
  return 15.0 + (15.0 * get_loss_info(problems.loss()).evaluation_work) +
         (matrix.get_entries_per_row() * (matrix.is_dense() ? 0.9 : 2.0));
}

void GradientPass::set_model(int lane, const Eigen::VectorXf& model) {
  for (Index column = 0; column < model.size(); ++column) models_[column][lane] = model[column];
}

Eigen::VectorXf GradientPass::get_sum(Sum sum, int lane) const {
  return totals_.row(lane).segment(sum * models_.size(), models_.size()).cast<float>();
}

template <class Function>
[[gnu::flatten]] void GradientPass::differentiate_block(const Function& loss, Block& block,
                                                        std::span<Lanes> sums) const {
  const Index intercept_index = models_.size() - 1;
  Lanes losses = Lanes::Zero();
  Lanes first_sum = Lanes::Zero();
  Lanes second_sum = Lanes::Zero();
  static constexpr std::array<unsigned, kLanes> kBits{
      1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384, 32768};
  for (Index position = 0; position < std::ssize(block.rows); ++position) {
    const Index row = block.rows[position];
    const unsigned mask = positive_lanes_[row];
    Lanes is_positive;
#pragma omp simd
    for (int lane = 0; lane < kLanes; ++lane) {
      is_positive.data()[lane] = (mask & kBits[lane]) != 0 ? 1.0F : 0.0F;
    }
    const Lanes y = (2.0F * is_positive) - 1.0F;
    const Lanes cost = static_cast<float>(problems_.row_costs()[row]) *
                       ((is_positive * positive_factors_) + (1.0F - is_positive));
    const Lanes score = block.values[position] + models_[intercept_index];
    constexpr bool kIsClamped = Function::kInfo.link != Link::kIdentity;
    const Lanes clamped = kIsClamped ? Lanes(score.max(-kMaxLogit).min(kMaxLogit)) : score;
    const auto [first, second] = loss.compute_derivatives(clamped, y);
    block.values[position] = cost * first;
    block.curvatures[position] = cost * second;
    losses += cost * (loss.compute_value(clamped, y) + (first * (score - clamped)));
    first_sum += block.values[position];
    second_sum += block.curvatures[position];
  }
  sums.back() += losses;
  sums[(kGradient * models_.size()) + intercept_index] += first_sum;
  sums[(kCurvatures * models_.size()) + intercept_index] += second_sum;
}

void GradientPass::add_rows(RowIndices rows, bool with_curvatures, std::span<Lanes> sums) const {
  const Matrix& matrix = problems_.matrix();
  Lanes* const gradient = &sums[kGradient * models_.size()];
  Lanes* const curvatures = &sums[kCurvatures * models_.size()];
  Lanes* const squares = &sums[kCurvatureSquares * models_.size()];
  const auto add_blocks = [&](auto&& operand) {
    Block block;
    for (Index begin = 0; begin < std::ssize(rows); begin += kBlockSize) {
      block.rows = rows.subspan(begin, std::min(kBlockSize, std::ssize(rows) - begin));
      operand.load(block.rows);
      operand.multiply(models_.data(), block.values.data());
      visit_loss(problems_.loss(), [&]<class Function>(const Function& loss) {
        if constexpr (Function::kInfo.target_kind == TargetKind::kBinary &&
                      Function::kInfo.is_smooth) {
          differentiate_block(loss, block, sums);
        }
      });
      operand.add_transposed(block.values.data(), gradient);
      if (with_curvatures) operand.add_moments(block.curvatures.data(), curvatures, squares);
    }
  };
  if (matrix.is_dense()) {
    add_blocks(DenseBlock(matrix, kBlockSize));
  } else {
    add_blocks(SparseBlock(matrix));
  }
}

void GradientPass::run(std::span<const Index> problem_indices, bool with_curvatures,
                       const Executor& executor) {
  positive_factors_.setOnes();
  for (unsigned lane = 0; lane < problem_indices.size(); ++lane) {
    const Index problem = problem_indices[lane];
    positive_factors_[lane] = static_cast<float>(problems_.targets().get_positive_factor(problem));
    for (const Index row : problems_.targets().get_positive_rows(problem)) {
      positive_lanes_[row] |= 1U << lane;
    }
  }
  const Index segment_size = std::max(kMinSegmentRows, 4 * models_.size());
  const auto add_part = [&](Index begin, Index end, double* total) {
    for (; begin < end; begin += segment_size) {
      executor.check_cancelled();
      Buffer<Lanes> sums(totals_.cols());
      add_rows(problems_.rows().subspan(begin, std::min(segment_size, end - begin)),
               with_curvatures, sums.span());
      for (Index index = 0; index < sums.size(); ++index) {
        Pack<kLanes>::Map(total + (kLanes * index)) += convert<double>(sums[index]);
      }
    }
  };
  totals_.setZero();
  executor.sum_vectors(std::ssize(problems_.rows()), estimate_row_work(problems_),
                       {totals_.data(), static_cast<std::size_t>(totals_.size())}, add_part);
  std::ranges::fill(positive_lanes_.span(), 0);
}

}  // namespace swiftmargin::many_labels
