// Parses decimal numbers. Every function requires a line break before `end` as a sentinel, and
// never reads at or beyond `end`.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

#include "svmlight/characters.hpp"

namespace swiftmargin::svmlight {

static_assert(std::endian::native == std::endian::little, "Digits are loaded as 64-bit words.");

inline constexpr auto kPowersOfTen = [] {
  std::array<std::uint64_t, 20> powers{1};
  for (std::size_t power = 1; power < powers.size(); ++power)
    powers[power] = 10 * powers[power - 1];
  return powers;
}();

/// An integer built from runs of digits. `value` is invalid beyond 19 significant digits.
struct DigitAccumulator {
  std::uint64_t value = 0;
  bool has_overflowed = false;

  /// Appends the digits at `cursor`, and returns their end. Processes eight bytes at a time
  /// (SWAR), because a loop over single digits mispredicts its end in almost every number.
  [[gnu::always_inline]] const char* append(const char* cursor, const char* end) {
    for (;; cursor += 8) {
      const std::uint64_t word = load_word(cursor, end) ^ (kLowBitOfEachByte * '0');
      // Adding 0x76 sets the top bit of a byte above 9. A carry affects only later bytes.
      const std::uint64_t non_digits =
          ((word + (kLowBitOfEachByte * 0x76)) | word) & (kLowBitOfEachByte * 0x80);
      if (non_digits != 0) {
        const unsigned count = static_cast<unsigned>(std::countr_zero(non_digits)) / 8;
        append_word((word << 8U) << (56 - (8 * count)), count);
        return cursor + count;
      }
      append_word(word, 8);
    }
  }

 private:
  static constexpr std::uint64_t kLowBitOfEachByte = 0x0101010101010101;

  static std::uint64_t load_word(const char* cursor, const char* end) {
    std::uint64_t word = 0;
    if (end - cursor >= 8) [[likely]] {
      std::memcpy(&word, cursor, 8);
    } else {
      while (end != cursor) word = (word << 8U) | static_cast<unsigned char>(*--end);
    }
    return word;
  }

  /// Appends the `count` digits in the last bytes of `word`, whose other bytes are zero.
  /// Each multiplication combines adjacent groups: of 2 digits, then 4, then 8.
  void append_word(std::uint64_t word, unsigned count) {
    word = ((word * ((10U << 8U) + 1)) >> 8U) & 0x00FF00FF00FF00FFU;
    word = ((word * ((100U << 16U) + 1)) >> 16U) & 0x0000FFFF0000FFFFU;
    word = (word * ((std::uint64_t{10000} << 32U) + 1)) >> 32U;
    has_overflowed |= value >= kPowersOfTen[19 - count];
    value = (value * kPowersOfTen[count]) + word;
  }
};

/// 10^-k = (fraction + d) 2^-shift with 0 <= d < 1, and the top bit of `fraction` set.
struct Reciprocal {
  std::uint64_t fraction;
  int shift;
};

/// Up to k = 27, the last power of five that fits in 63 bits.
inline constexpr auto kReciprocalsOfTen = [] {
  std::array<Reciprocal, 28> table{};
  std::uint64_t five_to_k = 1;
  for (std::size_t k = 0; k < table.size(); ++k, five_to_k *= 5) {
    const unsigned bits = 63 + std::bit_width(five_to_k - 1);
    table[k] = {static_cast<std::uint64_t>((__uint128_t{1} << bits) / five_to_k),
                static_cast<int>(bits + k)};
  }
  return table;
}();

/// Returns the double nearest to digits * 10^-k (the Eisel-Lemire method), or -1 if the rounding
/// is ambiguous, which happens for about 1 input in 500.
///
/// With the digits shifted to fill a word, the true product lies in [high, high + 2) 2^64. So
/// `high` rounds as the product does, unless its dropped bits equal `half` or `half - 1`.
[[nodiscard]] inline double divide_by_power_of_ten(std::uint64_t digits, std::size_t k) {
  if (digits == 0) return 0.0;
  const auto [fraction, shift] = kReciprocalsOfTen[k];
  const unsigned leading_zeros = std::countl_zero(digits);
  const auto high =
      static_cast<std::uint64_t>((__uint128_t{digits << leading_zeros} * fraction) >> 64U);
  const unsigned n_dropped_bits = 10 + (high >> 63U);
  const std::uint64_t half = std::uint64_t{1} << (n_dropped_bits - 1);
  if (((high + 1) & ((2 * half) - 2)) == half) return -1.0;
  const std::uint64_t significand = ((high >> (n_dropped_bits - 1)) + 1) >> 1U;
  // The significand's leading bit adds the last 1 to the biased exponent.
  const std::uint64_t exponent = 1022 + 52 + 64 + n_dropped_bits - leading_zeros - shift;
  return std::bit_cast<double>((exponent << 52U) + significand);
}

struct ParsedReal {
  double value;
  /// The end of the number, or nullptr if there is no finite number.
  const char* end;
};

/// The general path, through std::from_chars. A number that underflows is 0.
[[nodiscard]] ParsedReal parse_unsigned_real(const char* cursor, const char* end);

/// Parses a correctly rounded real number, after any blanks. Numbers with at most 19 significant
/// digits and 27 decimals take a fast path, with which files parse about 1.35 times as fast as
/// with std::from_chars alone.
[[nodiscard, gnu::always_inline]] inline ParsedReal parse_real(const char* cursor,
                                                               const char* end) {
  bool is_negative = false;
  // Branchless code would make the load of the digits depend on the sign test.
  if (!is_digit(*cursor)) [[unlikely]] {
    cursor = skip_blanks(cursor);
    is_negative = *cursor == '-';
    if (is_negative || *cursor == '+') ++cursor;
  }
  const char* const start = cursor;
  ParsedReal real{-1.0, nullptr};
  if (is_digit(*cursor)) [[likely]] {
    DigitAccumulator digits;
    if (is_digit(cursor[1])) {
      cursor = digits.append(cursor, end);
    } else {
      digits.value = *cursor++ - '0';
    }
    std::size_t n_decimals = 0;
    if (*cursor == '.') {
      const char* const first_decimal = cursor + 1;
      cursor = digits.append(first_decimal, end);
      n_decimals = cursor - first_decimal;
    }
    if (*cursor == 'e' && cursor[1] == '-' && is_digit(cursor[2]) && is_digit(cursor[3])) {
      n_decimals += (10 * (cursor[2] - '0')) + (cursor[3] - '0');
      cursor += 4;
      digits.has_overflowed |= is_digit(*cursor);
    } else {
      digits.has_overflowed |= *cursor == 'e' || *cursor == 'E';
    }
    if (!digits.has_overflowed && n_decimals < kReciprocalsOfTen.size()) [[likely]] {
      real = {divide_by_power_of_ten(digits.value, n_decimals), cursor};
    }
  }
  if (real.value < 0.0) [[unlikely]] {
    real = parse_unsigned_real(start, end);
  }
  return {is_negative ? -real.value : real.value, real.end};
}

}  // namespace swiftmargin::svmlight
