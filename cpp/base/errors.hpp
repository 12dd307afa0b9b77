#pragma once

#include <new>
#include <stdexcept>
#include <string>

#include "base/index.hpp"

namespace swiftmargin {

/// An entry of X that is not finite, is too large or has a column index out of range.
/// It is translated to `base.InvalidEntryError`, a ValueError with the same three attributes.
struct InvalidEntryError : std::invalid_argument {
  InvalidEntryError(const std::string& message, Index row, Index column, double value)
      : std::invalid_argument(message), row(row), column(column), value(value) {}

  Index row;
  Index column;
  double value;
};

/// A failed allocation, whose message states the size. It is translated to MemoryError.
class OutOfMemoryError : public std::bad_alloc {
 public:
  /// `byte_count` is a double because the requested size may overflow 64 bits.
  explicit OutOfMemoryError(double byte_count);

  [[nodiscard]] const char* what() const noexcept override { return message_; }

 private:
  char message_[96];  // Not a std::string: reporting the failure must not allocate.
};

}  // namespace swiftmargin
