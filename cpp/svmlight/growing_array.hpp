#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <utility>

#include "base/allocator.hpp"
#include "base/index.hpp"

namespace swiftmargin::svmlight {

/// An array whose final length is unknown. A std::vector would need twice the memory while it
/// grows, and would zero every new page on one thread. New elements are uninitialized.
template <class T>
class GrowingArray {
 public:
  using value_type = T;

  GrowingArray() = default;
  GrowingArray(GrowingArray&& other) noexcept { swap(other); }
  GrowingArray& operator=(GrowingArray&& other) noexcept {
    swap(other);
    return *this;
  }
  GrowingArray(const GrowingArray&) = delete;
  GrowingArray& operator=(const GrowingArray&) = delete;
  ~GrowingArray() { deallocate(data_, capacity_ * sizeof(T)); }

  [[nodiscard]] Index size() const { return size_; }
  [[nodiscard]] T* data() { return data_; }
  [[nodiscard]] std::span<const T> span() const { return {data_, static_cast<std::size_t>(size_)}; }

  void resize(Index size) {
    if (size > capacity_) set_capacity(std::max(size, capacity_ + (capacity_ / 2)));
    size_ = size;
  }

  void push_back(T value) {
    resize(size_ + 1);
    data_[size_ - 1] = value;
  }

  void shrink_to_fit() { set_capacity(size_); }

 private:
  void set_capacity(Index capacity) {
    data_ = static_cast<T*>(
        reallocate(data_, size_ * sizeof(T), capacity_ * sizeof(T), capacity * sizeof(T)));
    capacity_ = capacity;
  }

  void swap(GrowingArray& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    std::swap(capacity_, other.capacity_);
  }

  T* data_ = nullptr;
  Index size_ = 0;
  Index capacity_ = 0;
};

}  // namespace swiftmargin::svmlight
