// The svmlight parser. Python reads and decompresses the bytes.
#include "bindings/conversion.hpp"
#include "svmlight/parser.hpp"

namespace swiftmargin::bindings {
namespace {

using svmlight::CountHeader;
using svmlight::Parser;
using svmlight::ParseStatistics;

std::optional<std::string> feed(Parser& parser, const Array<std::uint8_t>& bytes, int n_threads) {
  const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  return call_without_gil(n_threads,
                          [&](const Executor& executor) { return parser.feed(text, executor); });
}

auto take_rows(Parser& parser) {
  svmlight::ParsedRows rows = parser.take_rows();
  return std::tuple(move_to_numpy(std::move(rows.values)), move_to_numpy(std::move(rows.indices)),
                    move_to_numpy(std::move(rows.row_ends)), move_to_numpy(std::move(rows.labels)),
                    move_to_numpy(std::move(rows.label_ends)));
}

void bind_parser(py::module_& module) {
  py::class_<ParseStatistics>(module, "ParseStatistics")
      .def_readonly("n_lines", &ParseStatistics::n_lines)
      .def_readonly("n_rows", &ParseStatistics::n_rows)
      .def_readonly("max_index", &ParseStatistics::max_index)
      .def_readonly("has_index_zero", &ParseStatistics::has_index_zero)
      .def_readonly("is_multilabel", &ParseStatistics::is_multilabel);
  py::class_<CountHeader>(module, "CountHeader")
      .def_readonly("n_rows", &CountHeader::n_rows)
      .def_readonly("n_features", &CountHeader::n_features)
      .def_readonly("n_labels", &CountHeader::n_labels);
  py::class_<Parser>(module, "Parser")
      .def(py::init([](bool allow_index_zero, bool allow_placeholder_labels, bool allow_header) {
             return std::make_unique<Parser>(svmlight::ParserOptions{
                 {allow_index_zero, allow_placeholder_labels}, allow_header});
           }),
           "allow_index_zero"_a, "allow_placeholder_labels"_a, "allow_header"_a)
      .def("feed", &feed, "text"_a, "n_threads"_a)
      .def("take_rows", &take_rows)
      .def_property_readonly("statistics", [](const Parser& self) { return self.statistics(); })
      .def_property_readonly("header", [](const Parser& self) { return self.header(); });
}

const Submodule kSvmlightSubmodule("svmlight", bind_parser);

}  // namespace
}  // namespace swiftmargin::bindings
