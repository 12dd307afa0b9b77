// Syntax errors in svmlight text, and their messages.
#pragma once

#include <cstdint>
#include <string>

#include "base/index.hpp"

namespace swiftmargin::svmlight {

inline constexpr Index kMaxFeatureIndex = 2'147'483'647;

enum class ErrorKind : std::uint8_t {
  kInvalidLabel,
  kInvalidLabelList,
  kInexactLabel,
  kInvalidQueryId,
  kInvalidEntry,
  kInvalidValue,
  kIndexTooLarge,
  kZeroIndex,
  kDuplicateIndex,
};

/// `line` and `token` point to the first character of the invalid line and token.
struct ParseError {
  ErrorKind kind;
  const char* line;
  const char* token;
};

/// Returns printable ASCII, such as "column 7: '3:nan' has a value that is not a finite number."
[[nodiscard]] std::string format_error(const ParseError& error);

}  // namespace swiftmargin::svmlight
