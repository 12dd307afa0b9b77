#include "distributed/multiclass_block.hpp"

#include "distributed/protocol.hpp"
#include "problem/multiclass/intercepts.hpp"
#include "problem/multiclass/local_data_term.hpp"

namespace swiftmargin::distributed {
namespace {

class MulticlassHandler {
 public:
  MulticlassHandler(const BlockProblem& block, Reader& reader, const Executor& executor)
      : columns_(block.columns),
        reader_(reader),
        executor_(executor),
        problem_(block.problems, reader.read<std::vector<double>>()),
        term_(problem_, problem_.rows) {
    term_.set_model(read_model(), Precision::kFloat64, executor);
    response_.gap_terms.loss = term_.update_probabilities(executor).loss;
  }

  Bytes run(MulticlassOperation operation) {
    using enum MulticlassOperation;
    Vector total = Vector::Zero(problem_.model_size());
    switch (operation) {
      case kSummarize:
      case kSumLosses:
        break;
      case kSumInterceptTerms: {
        const auto objective =
            create_intercept_objective(problem_, problem_.rows, term_.scores(), executor_);
        append(objective.sum_rows(Eigen::ArrayXd::Zero(problem_.class_count())));
        break;
      }
      case kDifferentiateLine: {
        const multiclass::RowValues changes = term_.multiply_rows(read_model(), executor_);
        response_.derivatives =
            term_.create_line(changes, executor_)(reader_.read<std::vector<double>>());
        break;
      }
      case kComputeGradient:
        term_.add_gradient(total, executor_);
        append_model(total);
        break;
      case kMultiplyHessian:
        term_.add_hessian_product(read_model(), total, executor_);
        append_model(total);
        break;
      case kSumColumnCurvatures:
        append_model(term_.sum_column_curvatures(reader_.read<bool>(), executor_));
        break;
      case kEstimateHessianBlocks: {
        multiclass::BlockRequest request;
        reader_(request.is_coupled, request.sample_fraction);
        for (const Eigen::MatrixXd& block : term_.estimate_hessian_blocks(request, executor_))
          append(block);
        break;
      }
      case kSumCertificateTerms: {
        const multiclass::CertificateSums sums = term_.sum_certificate_terms(executor_);
        response_.gap_terms = sums.gap;
        append(sums.by_class);
        break;
      }
    }
    return response_.serialize();
  }

 private:
  /// Reads a model or a direction, and selects the block's columns.
  Vector read_model() {
    Vector model = reader_.read<Vector>();
    full_size_ = model.size();
    if (columns_.empty()) return model;
    const Index count = problem_.class_count();
    Vector selected(problem_.model_size());
    for (Index column = 0; column < std::ssize(columns_); ++column)
      selected.segment(column * count, count) = model.segment(columns_[column] * count, count);
    return selected;
  }

  void append(const auto& values) {
    response_.multiclass_sums.insert(response_.multiclass_sums.end(), values.data(),
                                     values.data() + values.size());
  }

  void append_model(const Vector& model) {
    if (columns_.empty()) return append(model);
    const Index count = problem_.class_count();
    response_.multiclass_sums.resize(full_size_);
    for (Index column = 0; column < std::ssize(columns_); ++column)
      std::copy_n(&model[column * count], count,
                  &response_.multiclass_sums[columns_[column] * count]);
  }

  std::span<const std::uint32_t> columns_;
  Reader& reader_;
  const Executor& executor_;
  multiclass::LocalProblem problem_;
  multiclass::LocalDataTerm term_;
  Index full_size_ = 0;  ///< Of a model with all columns.
  Response response_;
};

}  // namespace

Bytes execute_multiclass_request(const BlockProblem& block, ByteView request,
                                 const Executor& executor) {
  Reader reader(request);
  const auto operation = reader.read<MulticlassOperation>();
  if (operation != MulticlassOperation::kSummarize)
    return MulticlassHandler(block, reader, executor).run(operation);
  Response response;
  response.summary = multiclass::summarize_rows(block.problems);
  response.multiclass_sums = multiclass::sum_problem_costs(block.problems);
  return response.serialize();
}

}  // namespace swiftmargin::distributed
