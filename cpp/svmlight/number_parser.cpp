#include "svmlight/number_parser.hpp"

#include <algorithm>
#include <charconv>
#include <string_view>

#include "base/index.hpp"

namespace swiftmargin::svmlight {
namespace {

/// std::from_chars gives one error code for underflow and overflow, so compute the exponent.
bool is_underflow(std::string_view number) {
  const std::string_view digits = number.substr(0, number.find_first_of("eE"));
  const auto point = static_cast<Index>(std::min(digits.find('.'), digits.size()));
  const auto leading = static_cast<Index>(digits.find_first_not_of("0."));
  const std::string_view suffix = number.substr(digits.size());
  Index exponent = 0;
  for (const char character : suffix) {
    if (is_digit(character))
      exponent = std::min((10 * exponent) + (character - '0'), Index{1'000'000'000'000});
  }
  return point - leading + (suffix.find('-') == std::string_view::npos ? exponent : -exponent) < 0;
}

}  // namespace

ParsedReal parse_unsigned_real(const char* cursor, const char* end) {
  // This also rejects "nan", "inf" and a second sign.
  if (!is_digit(*cursor) && *cursor != '.') return {0.0, nullptr};
  double value = 0.0;
  const auto [number_end, error] = std::from_chars(cursor, end, value);
  if (error == std::errc{}) return {value, number_end};
  const bool underflows =
      error == std::errc::result_out_of_range && is_underflow({cursor, number_end});
  return {0.0, underflows ? number_end : nullptr};
}

}  // namespace swiftmargin::svmlight
