// Character classes and scanning. Each scan requires a line break later in the buffer, which acts
// as its sentinel.
#pragma once

#include <string_view>

namespace swiftmargin::svmlight {

inline constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

[[nodiscard]] constexpr bool is_digit(char character) {
  return character >= '0' && character <= '9';
}
[[nodiscard]] constexpr bool is_line_break(char character) {
  return character == '\n' || character == '\r';
}
[[nodiscard]] constexpr bool is_blank(char character) {
  return character == ' ' || character == '\t' || character == '\f' || character == '\v';
}
[[nodiscard]] constexpr bool is_row_end(char character) {
  return is_line_break(character) || character == '#';
}
[[nodiscard]] constexpr bool is_token_end(char character) {
  return is_blank(character) || is_row_end(character);
}

[[nodiscard]] constexpr const char* skip_blanks(const char* cursor) {
  while (is_blank(*cursor)) ++cursor;
  return cursor;
}

/// Returns the end of the token at `cursor`. Blanks between a colon and a value belong to the
/// token.
[[nodiscard]] constexpr const char* find_token_end(const char* cursor) {
  while (!is_token_end(*cursor)) {
    const char character = *cursor++;
    if (character == ':' && !is_row_end(*skip_blanks(cursor))) cursor = skip_blanks(cursor);
  }
  return cursor;
}

/// Returns the start of the next line. CRLF is one line break.
[[nodiscard]] constexpr const char* find_next_line(const char* cursor, const char* end) {
  while (!is_line_break(*cursor)) ++cursor;
  return cursor + (*cursor == '\r' && cursor + 1 != end && cursor[1] == '\n' ? 2 : 1);
}

}  // namespace swiftmargin::svmlight
