#pragma once

#include <cstdint>
#include <cstring>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "base/index.hpp"

// The binary format of messages and of row state. It holds plain structs and contiguous arrays in
// native layout, so the client and the workers must run the same version of the library.
namespace swiftmargin::distributed {

using Bytes = std::vector<std::uint8_t>;
using ByteView = std::span<const std::uint8_t>;

template <class T>
concept ContiguousArray = requires(T values) { values.data(); };

class Writer {
 public:
  template <class... Fields>
  void operator()(const Fields&... fields) {
    (write_field(fields), ...);
  }

  /// Returns what was written, and starts a new message.
  [[nodiscard]] Bytes take_bytes() { return std::exchange(bytes_, {}); }

 private:
  template <class Field>
  void write_field(const Field& field) {
    if constexpr (ContiguousArray<Field>) {
      write_field(static_cast<Index>(field.size()));
      append(field.data(), field.size());
    } else {
      append(&field, 1);
    }
  }

  template <class T>
  void append(const T* values, std::size_t count) {
    static_assert(std::is_trivially_copyable_v<T>);
    if (count == 0) return;
    const std::size_t offset = bytes_.size();
    bytes_.resize(offset + (count * sizeof(T)));
    std::memcpy(&bytes_[offset], values, count * sizeof(T));
  }

  Bytes bytes_;
};

/// Reads the fields that a Writer wrote, in the same order.
class Reader {
 public:
  explicit Reader(ByteView bytes) : bytes_(bytes) {}

  [[nodiscard]] bool is_at_end() const { return bytes_.empty(); }

  template <class... Fields>
  void operator()(Fields&... fields) {
    ((fields = read<Fields>()), ...);
  }

  template <class Field>
  [[nodiscard]] Field read() {
    Field field{};
    if constexpr (ContiguousArray<Field>) {
      field.resize(read<Index>());
      copy_to(field.data(), field.size());
    } else {
      copy_to(&field, 1);
    }
    return field;
  }

 private:
  template <class T>
  void copy_to(T* values, std::size_t count) {
    if (count == 0) return;
    std::memcpy(values, bytes_.data(), count * sizeof(T));
    bytes_ = bytes_.subspan(count * sizeof(T));
  }

  ByteView bytes_;
};

}  // namespace swiftmargin::distributed
