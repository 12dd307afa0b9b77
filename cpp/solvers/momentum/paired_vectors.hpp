#pragma once

#include "base/buffer.hpp"
#include "matrix/row_stream.hpp"

namespace swiftmargin {

/// Two vectors, p and u, that are always accessed together. They are interleaved, so that each
/// entry of a row is loaded once, unless loops over a dense row vectorize across its columns.
template <class Element>
class PairedVectors {
 public:
  static constexpr int kLanes = Element::RowsAtCompileTime;
  using Scalar = typename Element::Scalar;
  using Pair = Pack<2 * kLanes, Scalar>;

  /// Both start at zero. `dense` must match the rows that will be used.
  PairedVectors(Index size, bool dense)
      : elements_(2 * size),
        size_(size),
        stride_(is_interleaved(dense) ? 2 : 1),
        u_offset_(is_interleaved(dense) ? 1 : size) {}

  [[nodiscard]] Index size() const { return size_; }
  [[nodiscard]] Element& p(Index column) { return elements_[column * stride_]; }
  [[nodiscard]] Element& u(Index column) { return elements_[(column * stride_) + u_offset_]; }
  [[nodiscard]] const Element& p(Index column) const { return elements_[column * stride_]; }
  [[nodiscard]] const Element& u(Index column) const {
    return elements_[(column * stride_) + u_offset_];
  }

  /// x . p, then x . u, for the stream's current row.
  template <class Stream>
  [[nodiscard]] Pair dot_both(const Stream& stream) const {
    if constexpr (is_interleaved(Stream::Row::kDense)) {
      return stream.dot(reinterpret_cast<const Pair*>(elements_.data()));
    } else {
      return make_pair(stream.dot(&p(0)), swiftmargin::dot(stream.row(), &u(0)));
    }
  }

  /// x . (p + u_factor u)
  template <class Stream>
  [[nodiscard]] Element dot(const Stream& stream, double u_factor) const {
    return combine(dot_both(stream), u_factor);
  }

  /// p += p_factor x and u += u_factor x.
  template <class Row>
  void add(const Row& row, const Element& p_factor, const Element& u_factor) {
    if constexpr (is_interleaved(Row::kDense)) {
      add_scaled(row, make_pair(p_factor, u_factor), reinterpret_cast<Pair*>(elements_.data()));
    } else {
      add_scaled(row, p_factor, &p(0));
      add_scaled(row, u_factor, &u(0));
    }
  }

  [[nodiscard]] static Pair make_pair(const Element& first, const Element& second) {
    Pair both;
    both.template head<kLanes>() = first;
    both.template tail<kLanes>() = second;
    return both;
  }
  [[nodiscard]] static Element combine(const Pair& both, double u_factor) {
    return both.template head<kLanes>() +
           (static_cast<Scalar>(u_factor) * both.template tail<kLanes>());
  }

  void scale_u(double factor) {
    for (Index column = 0; column < size_; ++column) u(column) *= static_cast<Scalar>(factor);
  }

 private:
  static constexpr bool is_interleaved(bool dense) { return !dense || kLanes > 1; }

  Buffer<Element> elements_;
  Index size_;
  Index stride_;
  Index u_offset_;
};

}  // namespace swiftmargin
