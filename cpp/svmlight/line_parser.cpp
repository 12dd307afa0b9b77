#include "svmlight/line_parser.hpp"

#include <array>
#include <charconv>
#include <cmath>
#include <vector>

#include "svmlight/characters.hpp"
#include "svmlight/number_parser.hpp"

namespace swiftmargin::svmlight {
namespace {

/// Any line may start with a byte-order mark, because files are often concatenated.
const char* find_first_token(const char* line, const char* end) {
  const bool has_mark = std::string_view(line, end).starts_with(kByteOrderMark);
  return skip_blanks(line + (has_mark ? kByteOrderMark.size() : 0));
}

/// False for an integer `label` that was rounded to `value`, which could merge two classes.
bool is_exact_label(std::string_view label, double value) {
  if (std::abs(value) < 0x1p53 || label.find_first_of(".eE") != std::string_view::npos) return true;
  std::array<char, 320> digits{};
  char* const end = std::to_chars(digits.data(), digits.data() + digits.size(), std::abs(value),
                                  std::chars_format::fixed, 0)
                        .ptr;
  return label.ends_with(std::string_view(digits.data(), end));
}

/// Whether `token` is text in place of a label. A mistyped number is not. Except for "?", entries
/// must follow, so that a title or a CSV header is not read as an empty row.
bool is_placeholder_label(std::string_view token) {
  const std::size_t first_digit = token.find_first_not_of("+-.");
  if (first_digit != std::string_view::npos && is_digit(token[first_digit])) return false;
  return token == "?" || !is_row_end(*skip_blanks(token.data() + token.size()));
}

/// Each parse_* method takes a pointer to a token, and returns a pointer to the next token, or
/// nullptr after an error.
class LineParser {
 public:
  LineParser(std::string_view text, const GrammarOptions& options, ParsedRows& rows)
      : line_(text.data()), end_(text.data() + text.size()), options_(options), rows_(rows) {}

  ParseResult run() {
    rows_.labels.resize(0);
    rows_.row_ends.resize(0);
    rows_.label_ends.resize(0);
    resize_entries((end_ - line_) / 4);  // An entry and its separator take at least 4 bytes.
    while (line_ != end_) {
      const char* cursor = find_first_token(line_, end_);
      if (!is_row_end(*cursor)) cursor = parse_row(cursor);
      if (cursor == nullptr) break;
      line_ = find_next_line(cursor, end_);
      ++result_.statistics.n_lines;
    }
    resize_entries(n_entries_);
    result_.statistics.n_rows = rows_.row_ends.size();
    return result_;
  }

 private:
  void resize_entries(Index count) {
    rows_.values.resize(count);
    rows_.indices.resize(count);
  }

  [[gnu::cold]] const char* report_error(ErrorKind kind, const char* token) {
    result_.error = ParseError{kind, line_, token};
    return nullptr;
  }

  const char* parse_row(const char* cursor) {
    const char* label_end = cursor;
    while (!is_token_end(*label_end) && *label_end != ':') ++label_end;
    if (*label_end != ':') {
      const bool is_placeholder =
          options_.allow_placeholder_labels && is_placeholder_label({cursor, label_end});
      cursor = is_placeholder ? skip_blanks(label_end) : parse_labels(cursor);
    }
    if (cursor != nullptr && std::string_view(cursor, end_).starts_with("qid:")) {
      cursor = parse_query_id(cursor);
    }
    if (cursor != nullptr) cursor = parse_entries(cursor);
    if (cursor == nullptr) return nullptr;
    rows_.row_ends.push_back(n_entries_);
    rows_.label_ends.push_back(rows_.labels.size());
    return cursor;
  }

  const char* parse_labels(const char* token) {
    for (const char* cursor = token;;) {
      const auto [label, label_end] = parse_real(cursor, end_);
      const bool has_comma = label_end != nullptr && *label_end == ',';
      const bool is_in_list = has_comma || cursor != token;
      if (label_end == nullptr || !(has_comma || is_token_end(*label_end)) ||
          (is_in_list && label != std::trunc(label))) {
        return report_error(is_in_list ? ErrorKind::kInvalidLabelList : ErrorKind::kInvalidLabel,
                            token);
      }
      if (!is_exact_label({cursor, label_end}, label)) {
        return report_error(ErrorKind::kInexactLabel, token);
      }
      rows_.labels.push_back(label + 0.0);  // Normalizes -0 to 0.
      if (!has_comma) return skip_blanks(label_end);
      result_.statistics.is_multilabel = true;
      cursor = skip_blanks(label_end + 1);
    }
  }

  const char* parse_query_id(const char* token) {
    const char* digits = skip_blanks(token + 4);
    if (*digits == '-' || *digits == '+') ++digits;
    const char* digits_end = DigitAccumulator().append(digits, end_);
    if (digits_end == digits || !is_token_end(*digits_end)) {
      return report_error(ErrorKind::kInvalidQueryId, token);
    }
    return skip_blanks(digits_end);
  }

  const char* parse_entries(const char* const first_entry) {
    double* const values = rows_.values.data() + n_entries_;
    std::int32_t* const indices = rows_.indices.data() + n_entries_;
    const char* const end = end_;
    const char* cursor = first_entry;
    Index count = 0;
    std::int32_t previous_index = -1;
    bool is_sorted = true;
    while (is_digit(*cursor)) {
      DigitAccumulator digits;
      const char* const colon = digits.append(cursor, end);
      if (*colon != ':') return report_error(ErrorKind::kInvalidEntry, cursor);
      if (digits.has_overflowed || digits.value > kMaxFeatureIndex) {
        return report_error(ErrorKind::kIndexTooLarge, cursor);
      }
      if (digits.value == 0 && !options_.allow_index_zero) {
        return report_error(ErrorKind::kZeroIndex, cursor);
      }
      const auto [value, value_end] = parse_real(colon + 1, end);
      if (value_end != nullptr && *value_end == ' ' && is_digit(value_end[1])) [[likely]] {
        cursor = value_end + 1;
      } else if (value_end != nullptr && is_token_end(*value_end)) {
        cursor = skip_blanks(value_end);
      } else {
        return report_error(ErrorKind::kInvalidValue, cursor);
      }
      const auto index = static_cast<std::int32_t>(digits.value);
      is_sorted &= index > previous_index;
      indices[count] = previous_index = index;
      values[count++] = value;
    }
    if (!is_row_end(*cursor)) return report_error(ErrorKind::kInvalidEntry, cursor);
    if (count == 0) return cursor;
    if (!is_sorted) {
      if (const std::optional<Index> duplicate = sort_entries(indices, values, count)) {
        return report_error(ErrorKind::kDuplicateIndex, skip_tokens(first_entry, *duplicate));
      }
    }
    ParseStatistics& statistics = result_.statistics;
    statistics.has_index_zero |= indices[0] == 0;
    statistics.max_index = std::max<Index>(statistics.max_index, indices[count - 1]);
    n_entries_ += count;
    return cursor;
  }

  /// Sorts one row by index. Returns the original position of a duplicate index, if there is one.
  std::optional<Index> sort_entries(std::int32_t* indices, double* values, Index count) {
    sort_keys_.resize(count);
    for (Index entry = 0; entry < count; ++entry) {
      sort_keys_[entry] = (indices[entry] * kKeyBase) + entry;
    }
    std::ranges::sort(sort_keys_);
    unsorted_values_.assign(values, values + count);
    for (Index entry = 0; entry < count; ++entry) {
      const Index position = sort_keys_[entry] % kKeyBase;
      indices[entry] = static_cast<std::int32_t>(sort_keys_[entry] / kKeyBase);
      values[entry] = unsorted_values_[position];
      if (entry > 0 && indices[entry] == indices[entry - 1]) return position;
    }
    return {};
  }

  static const char* skip_tokens(const char* token, Index count) {
    for (; count > 0; --count) token = skip_blanks(find_token_end(token));
    return token;
  }

  /// A sort key is index * kKeyBase + position in the row.
  static constexpr Index kKeyBase = 4'294'967'296;

  const char* line_;
  const char* end_;
  GrammarOptions options_;
  ParsedRows& rows_;
  Index n_entries_ = 0;
  ParseResult result_;
  std::vector<Index> sort_keys_;
  std::vector<double> unsorted_values_;
};

std::optional<CountHeader> parse_count_header(const char* cursor, const char* end) {
  std::array<Index, 3> counts{};
  for (Index& count : counts) {
    DigitAccumulator digits;
    const char* digits_end = digits.append(cursor, end);
    if (digits_end == cursor || digits.has_overflowed || digits.value >= kPowersOfTen[18])
      return {};
    count = static_cast<Index>(digits.value);
    cursor = skip_blanks(digits_end);
  }
  if (!is_row_end(*cursor)) return {};
  return CountHeader{counts[0], counts[1], counts[2]};
}

}  // namespace

ParseResult parse_lines(std::string_view text, const GrammarOptions& options, ParsedRows& rows) {
  return LineParser(text, options, rows).run();
}

Preamble parse_preamble(std::string_view text) {
  const char* const end = text.data() + text.size();
  Preamble preamble;
  while (preamble.n_bytes < text.size() && !preamble.header) {
    const char* const token = find_first_token(text.data() + preamble.n_bytes, end);
    preamble.header = parse_count_header(token, end);
    if (!preamble.header && !is_row_end(*token)) break;
    preamble.n_bytes = find_next_line(token, end) - text.data();
    ++preamble.n_lines;
  }
  return preamble;
}

}  // namespace swiftmargin::svmlight
