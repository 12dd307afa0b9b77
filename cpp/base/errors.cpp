#include "base/errors.hpp"

#include <array>
#include <cstdio>

namespace swiftmargin {

OutOfMemoryError::OutOfMemoryError(double byte_count) {
  constexpr std::array kUnits{"bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  std::size_t unit = 0;
  for (; byte_count >= 1024.0 && unit + 1 < kUnits.size(); ++unit) byte_count /= 1024.0;
  std::snprintf(message_, sizeof(message_), "Out of memory: cannot allocate %.4g %s.", byte_count,
                kUnits[unit]);
}

}  // namespace swiftmargin
