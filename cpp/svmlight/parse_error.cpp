#include "svmlight/parse_error.hpp"

#include <algorithm>
#include <string_view>

#include "svmlight/characters.hpp"

namespace swiftmargin::svmlight {
namespace {

constexpr std::size_t kMaxQuotedLength = 48;

bool contains_any(std::string_view text, std::string_view characters) {
  return text.find_first_of(characters) != std::string_view::npos;
}

std::string quote_token(std::string_view token) {
  constexpr std::string_view kHexDigits = "0123456789abcdef";
  std::string text = "'";
  for (const unsigned char byte : token.substr(0, kMaxQuotedLength)) {
    if (byte >= ' ' && byte <= '~') {
      text += static_cast<char>(byte);
    } else {
      text += {'\\', 'x', kHexDigits[byte / 16], kHexDigits[byte % 16]};
    }
  }
  return text + (token.size() > kMaxQuotedLength ? "...'" : "'");
}

std::string describe_kind(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::kInvalidLabel:
      return "is not a label. Labels must be finite numbers.";
    case ErrorKind::kInvalidLabelList:
      return "is not a list of labels. Expected comma-separated integers.";
    case ErrorKind::kInexactLabel:
      return "has a label that float64 cannot represent exactly. Use integers up to 2^53, or add "
             "a decimal point to allow rounding.";
    case ErrorKind::kInvalidQueryId:
      return "has a query id that is not an integer.";
    case ErrorKind::kInvalidEntry:
      return "is not index:value with a non-negative integer index.";
    case ErrorKind::kInvalidValue:
      return "has a value that is not a finite number.";
    case ErrorKind::kIndexTooLarge:
      return "has an index above the maximum of " + std::to_string(kMaxFeatureIndex) + ".";
    case ErrorKind::kZeroIndex:
      return "has index 0, but indices are expected to start at 1.";
    case ErrorKind::kDuplicateIndex:
      return "duplicates an earlier index in its line.";
  }
  return {};
}

/// Returns a sentence on the most likely cause of the error, or nothing.
std::string_view select_hint(std::string_view row, std::string_view token) {
  if (contains_any(row, {"\0", 1}) || row.starts_with("\xFF\xFE") || row.starts_with("\xFE\xFF")) {
    return " This looks like UTF-16 or a binary file; expected svmlight text in ASCII or UTF-8.";
  }
  if (std::ranges::any_of(token, [](unsigned char byte) { return byte > 127; })) {
    return " It has a character that is not ASCII, which is valid only in a # comment.";
  }
  if (!contains_any(row, ":") && contains_any(row, ",; \t")) {
    return " This looks like a CSV file or another table; expected svmlight lines such as "
           "'1 3:0.5 7:2'.";
  }
  if (token.starts_with("cost:")) return " Sample weights are not read from files.";
  if (token.starts_with("qid:") && !row.starts_with(token)) {
    return " A line may have one integer qid, directly after its label.";
  }
  if (contains_any(token, ":") && contains_any(token, ",;")) {
    return " Separate entries with spaces, and use '.' as the decimal separator.";
  }
  if (row.ends_with(token) && row != token && (!contains_any(token, ":") || token.ends_with(':'))) {
    return " The line may be truncated.";
  }
  return "";
}

}  // namespace

std::string format_error(const ParseError& error) {
  const char* row_end = error.line;
  while (!is_row_end(*row_end)) ++row_end;
  const std::string_view token(error.token, find_token_end(error.token));
  return "column " + std::to_string(error.token - error.line + 1) + ": " + quote_token(token) +
         " " + describe_kind(error.kind) + std::string(select_hint({error.line, row_end}, token));
}

}  // namespace swiftmargin::svmlight
