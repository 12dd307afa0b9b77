// The copy of X that the folds of a search or a calibration share.
#include "matrix/merged_matrix.hpp"

#include <optional>

#include "bindings/conversion.hpp"

namespace swiftmargin::bindings {
namespace {

template <class T>
py::array_t<T> view_member(const py::object& self,
                           std::span<const T> (MergedMatrix::*get_values)() const) {
  const std::span<const T> values = (self.cast<const MergedMatrix&>().*get_values)();
  return py::array_t<T>(std::ssize(values), values.data(), self);
}

const Submodule kMergedMatrixBindings("training", [](py::module_& module) {
  py::class_<MergedMatrix>(module, "MergedMatrix")
      .def_static(
          "try_create",
          [](const Dataset& data, Index problem_count, Index max_entry_count) {
            auto merged = call_without_gil(1, [&](const Executor& executor) {
              auto matrix = MergedMatrix::try_create(data, data.all_rows(), problem_count,
                                                     max_entry_count, executor);
              if (matrix && problem_count > 1) matrix->merge_duplicate_columns(executor);
              return matrix;
            });
            return merged ? std::optional(std::move(merged)) : std::nullopt;
          },
          "data"_a, "problem_count"_a, "max_entry_count"_a,
          "Return None if the copy would be too large, or would not save time.")
      .def_property_readonly("matrix",
                             [](const py::object& self) {
                               return OwningMatrix{self.cast<const MergedMatrix&>().get_matrix(),
                                                   self};
                             })
      .def_property_readonly(
          "sources",
          [](const py::object& self) { return view_member(self, &MergedMatrix::get_sources); })
      .def_property_readonly("factors", [](const py::object& self) {
        return view_member(self, &MergedMatrix::get_factors);
      });
});

}  // namespace
}  // namespace swiftmargin::bindings
