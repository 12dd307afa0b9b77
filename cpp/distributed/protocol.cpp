#include "distributed/protocol.hpp"

namespace swiftmargin::distributed {
namespace {

void visit_fields(auto& archive, auto& response) {
  auto& moments = response.moments;
  auto& compensated = response.compensated_sums;
  archive(response.summary, response.duals, response.curvatures, response.envelope,
          response.gap_terms, response.rows_read, response.may_have_dominant_columns,
          response.derivatives, response.gram, response.dominant_hessian, response.multiclass_sums,
          moments.total_weight, moments.means, moments.squared_deviations, response.columns,
          response.column_sums[0], response.column_sums[1], response.column_curvatures[0],
          response.column_curvatures[1], compensated.heads, compensated.tails,
          compensated.magnitudes);
}

/// total[indices[k]] += values[k], where `total` has `size` entries. With no indices, adds
/// elementwise.
template <class T>
void scatter_add(std::vector<T>& total, const std::vector<T>& values,
                 std::span<const std::uint32_t> indices = {}, Index size = 0) {
  if (values.empty()) return;
  total.resize(std::max(size, std::ssize(values)));
  for (Index entry = 0; entry < std::ssize(values); ++entry) {
    total[indices.empty() ? entry : indices[entry]] += values[entry];
  }
}

void add_response(Response& total, const Response& part, Index model_size) {
  total.summary += part.summary;
  total.duals += part.duals;
  total.curvatures += part.curvatures;
  total.envelope += part.envelope;
  total.gap_terms += part.gap_terms;
  total.rows_read += part.rows_read;
  total.may_have_dominant_columns |= part.may_have_dominant_columns;
  scatter_add(total.derivatives, part.derivatives);
  scatter_add(total.gram, part.gram);
  scatter_add(total.dominant_hessian, part.dominant_hessian);
  scatter_add(total.multiclass_sums, part.multiclass_sums);
  if (total.moments.means.empty()) {
    total.moments = part.moments;
  } else {
    total.moments += part.moments;
  }
  for (Index index = 0; index < std::ssize(total.column_sums); ++index) {
    scatter_add(total.column_sums[index], part.column_sums[index], part.columns, model_size);
    scatter_add(total.column_curvatures[index], part.column_curvatures[index], part.columns,
                model_size);
  }
  if (part.compensated_sums.heads.empty()) return;
  CompensatedVector expanded;
  for (const auto field :
       {&CompensatedVector::heads, &CompensatedVector::tails, &CompensatedVector::magnitudes}) {
    scatter_add(expanded.*field, part.compensated_sums.*field, part.columns, model_size);
    (total.compensated_sums.*field).resize(model_size);
  }
  total.compensated_sums += expanded;
}

}  // namespace

Bytes Response::serialize() const {
  Writer writer;
  visit_fields(writer, *this);
  return writer.take_bytes();
}

Response Response::deserialize(ByteView bytes) {
  Response response;
  Reader reader(bytes);
  visit_fields(reader, response);
  return response;
}

Bytes add_responses(std::span<const ByteView> responses, Index column_count) {
  Response total;
  for (const ByteView response : responses) {
    add_response(total, Response::deserialize(response), column_count + 1);
  }
  return total.serialize();
}

}  // namespace swiftmargin::distributed
