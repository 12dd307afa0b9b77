#include "diagnostics/dense_block.hpp"

namespace swiftmargin::diagnostics {

std::vector<double> copy_dense_block(const Dataset& data, Index begin, Index end,
                                     std::span<const Index> column_map, Index width) {
  std::vector<double> block((end - begin) * width);
  data.matrix().visit([&](const auto& view) {
    for (Index index = begin; index < end; ++index) {
      const auto row = view.row(index);
      for (Index entry = 0; entry < row.size; ++entry) {
        const Index column = column_map[row.column(entry)];
        if (column >= 0) block[((index - begin) * width) + column] = row.values[entry];
      }
    }
  });
  return block;
}

}  // namespace swiftmargin::diagnostics
