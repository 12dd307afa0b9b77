// libFuzzer target for the svmlight parser; tests/fuzz/run builds and starts it.
// Besides the sanitizers' checks, accepted text must match a reference parser based on strtod,
// and no result may depend on how the text is split into blocks and chunks.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "svmlight/characters.hpp"
#include "svmlight/parser.hpp"

namespace swiftmargin::svmlight {
namespace {

void require(bool condition, int line = __builtin_LINE()) {
  if (condition) return;
  std::fprintf(stderr, "The check in line %d failed.\n", line);
  std::abort();
}

struct Row {
  std::vector<double> labels;
  std::map<Index, double> entries;
  bool operator==(const Row&) const = default;
};

struct ParseOutput {
  std::vector<Row> rows;
  std::optional<std::string> error;
  Index n_lines = 0;
  bool has_header = false;
  bool operator==(const ParseOutput&) const = default;
};

std::vector<Row> unpack_rows(const ParsedRows& parsed, const ParseStatistics& statistics) {
  std::vector<Row> rows(statistics.n_rows);
  Index entry = 0;
  Index label = 0;
  Index max_index = -1;
  for (Index row = 0; row < statistics.n_rows; ++row) {
    for (Index previous = -1; entry < parsed.row_ends.span()[row]; ++entry) {
      const Index index = parsed.indices.span()[entry];
      require(index > previous);
      rows[row].entries[previous = index] = parsed.values.span()[entry];
      max_index = std::max(max_index, index);
    }
    for (; label < parsed.label_ends.span()[row]; ++label) {
      rows[row].labels.push_back(parsed.labels.span()[label]);
    }
  }
  require(entry == parsed.values.size() && label == parsed.labels.size());
  require(max_index == statistics.max_index);
  return rows;
}

ParseOutput parse_in_blocks(std::string_view text, std::size_t block_bytes,
                            const ParserOptions& options) {
  const Executor executor(1);
  Parser parser(options);
  ParseOutput output;
  while (!text.empty() && !output.error) {
    const char* const last = &text[std::min(block_bytes, text.size()) - 1];
    // A copy of the exact size, so that any read beyond the block is caught.
    const std::vector<char> block(text.data(), find_next_line(last, text.data() + text.size()));
    output.error = parser.feed({block.data(), block.size()}, executor);
    text.remove_prefix(block.size());
  }
  if (!output.error) output.rows = unpack_rows(parser.take_rows(), parser.statistics());
  output.n_lines = parser.statistics().n_lines;
  output.has_header = parser.header().has_value();
  return output;
}

double parse_reference_number(const std::string& text) {
  char* end = nullptr;
  const double value = std::strtod(text.c_str(), &end);
  require(!text.empty() && end == text.c_str() + text.size() && std::isfinite(value));
  return value;
}

Row parse_reference_row(std::string line, bool allow_placeholder_labels) {
  constexpr const char* kBlanks = " \t\f\v";
  const std::size_t label_start = line.find_first_not_of(kBlanks);
  const std::string label_token =
      line.substr(label_start, line.find_first_of(kBlanks, label_start) - label_start);
  const std::size_t first_digit = label_token.find_first_not_of("+-.");
  if (allow_placeholder_labels && label_token.find(':') == std::string::npos &&
      (first_digit == std::string::npos || !is_digit(label_token[first_digit]))) {
    line.erase(0, label_start + label_token.size());
  }
  std::string normalized;
  for (const char character : line) {
    if (!is_blank(character) || !(normalized.ends_with(':') || normalized.ends_with(','))) {
      normalized += character;
    }
  }
  Row row;
  std::istringstream tokens(normalized);
  for (std::string token; tokens >> token;) {
    const std::size_t colon = token.find(':');
    if (colon == std::string::npos) {
      require(row.labels.empty() && row.entries.empty());
      std::istringstream labels(token);
      for (std::string label; std::getline(labels, label, ',');) {
        row.labels.push_back(parse_reference_number(label));
      }
    } else if (!token.starts_with("qid:")) {
      const auto index = static_cast<Index>(parse_reference_number(token.substr(0, colon)));
      require(row.entries.emplace(index, parse_reference_number(token.substr(colon + 1))).second);
    }
  }
  return row;
}

std::vector<Row> parse_reference_rows(std::string text, bool skip_header,
                                      bool allow_placeholder_labels) {
  std::replace(text.begin(), text.end(), '\r', '\n');
  std::vector<Row> rows;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(kByteOrderMark)) line.erase(0, kByteOrderMark.size());
    line = line.substr(0, line.find('#'));
    if (line.find_first_not_of(" \t\f\v") == std::string::npos) continue;
    if (!std::exchange(skip_header, false))
      rows.push_back(parse_reference_row(line, allow_placeholder_labels));
  }
  return rows;
}

void check_input(std::string text) {
  if (text.empty() || !is_line_break(text.back())) text += '\n';
  ParserOptions options{.grammar = {.allow_index_zero = text.size() % 4 != 0,
                                    .allow_placeholder_labels = text.size() % 3 == 0}};
  const ParseOutput expected = parse_in_blocks(text, text.size(), options);
  options.chunk_bytes = 1 + (std::ssize(text) % 23);
  require(expected == parse_in_blocks(text, 1 + (text.size() % 61), options));
  if (expected.error) {
    require(std::all_of(expected.error->begin(), expected.error->end(),
                        [](char character) { return character >= ' ' && character <= '~'; }));
  } else {
    require(expected.rows == parse_reference_rows(text, expected.has_header,
                                                  options.grammar.allow_placeholder_labels));
  }
}

}  // namespace
}  // namespace swiftmargin::svmlight

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, std::size_t size) {
  swiftmargin::svmlight::check_input({bytes, size});
  return 0;
}
