// The single-threaded parser of the svmlight grammar:
//
//   line   = [ labels ] [ "qid:" integer ] { index ":" real } [ "#" text ] ( LF | CRLF | CR )
//   labels = real | integer { "," integer }
//
// Blanks separate tokens, and may also follow a colon or a comma. A line without tokens is skipped.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>

#include "base/index.hpp"
#include "svmlight/growing_array.hpp"
#include "svmlight/parse_error.hpp"

namespace swiftmargin::svmlight {

struct GrammarOptions {
  bool allow_index_zero = true;
  /// Whether a non-numeric label, such as "?", is read as a missing label instead of an error.
  bool allow_placeholder_labels = false;
};

/// Rows in CSR form, with the file's own indices in increasing order, and a list of labels each.
struct ParsedRows {
  GrowingArray<double> values;
  GrowingArray<std::int32_t> indices;
  GrowingArray<double> labels;
  /// The end offset of each row in `values` and in `labels`.
  GrowingArray<Index> row_ends;
  GrowingArray<Index> label_ends;
};

struct ParseStatistics {
  /// Lines parsed without an error, including blank lines and comments.
  Index n_lines = 0;
  Index n_rows = 0;
  Index max_index = -1;
  bool has_index_zero = false;
  bool is_multilabel = false;

  ParseStatistics& operator+=(const ParseStatistics& other) {
    n_lines += other.n_lines;
    n_rows += other.n_rows;
    max_index = std::max(max_index, other.max_index);
    has_index_zero |= other.has_index_zero;
    is_multilabel |= other.is_multilabel;
    return *this;
  }
};

struct ParseResult {
  ParseStatistics statistics;
  std::optional<ParseError> error;
};

/// Replaces `rows` with those of `text`, which must be empty or end with a line break.
/// Stops at the first error, after which the content of `rows` is unspecified.
[[nodiscard]] ParseResult parse_lines(std::string_view text, const GrammarOptions& options,
                                      ParsedRows& rows);

/// The line "rows features labels" at the start of extreme-classification files.
struct CountHeader {
  Index n_rows;
  Index n_features;
  Index n_labels;
};

/// The blank lines and comments before the first row, and the count header if there is one.
struct Preamble {
  std::size_t n_bytes = 0;
  Index n_lines = 0;
  std::optional<CountHeader> header;
};

/// `text` must be empty or end with a line break.
[[nodiscard]] Preamble parse_preamble(std::string_view text);

}  // namespace swiftmargin::svmlight
