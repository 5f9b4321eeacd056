#pragma once

#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <span>
#include <vector>

#include "loden/core/error.h"
#include "loden/core/macros.h"

namespace loden {

inline constexpr int kMaxRank = 9;

// One integer an axis, held in place: extents, strides, axes or an index.
class Dims {
 public:
  constexpr Dims() = default;
  // These throw past kMaxRank values.
  Dims(std::initializer_list<int64_t> values) : Dims(std::span(values.begin(), values.size())) {}
  // NOLINTNEXTLINE(google-explicit-constructor)
  Dims(const std::vector<int64_t>& values) : Dims(std::span(values)) {}
  explicit Dims(std::span<const int64_t> values) {
    CheckRank(values.size());
    size_ = static_cast<int>(values.size());
    for (int i = 0; i < size_; ++i) values_[i] = values[i];
  }

  LODEN_HOST_DEVICE int size() const { return size_; }
  bool empty() const { return size_ == 0; }
  LODEN_HOST_DEVICE int64_t operator[](int i) const { return values_[i]; }
  int64_t& operator[](int i) { return values_[i]; }
  int64_t back() const { return values_[size_ - 1]; }
  const int64_t* begin() const { return values_; }
  const int64_t* end() const { return values_ + size_; }

  void push_back(int64_t value) {
    CheckRank(size_ + 1);
    values_[size_++] = value;
  }
  // New values are zero.
  void resize(int size) {
    CheckRank(size);
    for (int i = size; i < size_; ++i) values_[i] = 0;
    size_ = size;
  }
  Dims Without(int position) const;
  Dims With(int position, int64_t value) const;

  friend bool operator==(const Dims& a, const Dims& b) {
    if (a.size_ != b.size_) return false;
    for (int i = 0; i < a.size_; ++i) {
      if (a.values_[i] != b.values_[i]) return false;
    }
    return true;
  }

 private:
  static void CheckRank(size_t rank) {
    LODEN_REQUIRE(rank <= kMaxRank, kOutOfRange, "rank ", rank, " is above the limit of ",
                  kMaxRank);
  }

  int64_t values_[kMaxRank] = {};
  int size_ = 0;
};

// Extents that are not negative and whose product fits in 63 bits. The default is a scalar's.
class Shape {
 public:
  constexpr Shape() = default;
  Shape(std::initializer_list<int64_t> extents) : dims_(extents) { Count(); }
  // NOLINTNEXTLINE(google-explicit-constructor)
  Shape(const Dims& extents) : dims_(extents) { Count(); }
  // NOLINTNEXTLINE(google-explicit-constructor)
  Shape(const std::vector<int64_t>& extents) : dims_(extents) { Count(); }

  int rank() const { return dims_.size(); }
  int64_t numel() const { return numel_; }
  int64_t operator[](int axis) const { return dims_[axis]; }
  const Dims& dims() const { return dims_; }
  const int64_t* begin() const { return dims_.begin(); }
  const int64_t* end() const { return dims_.end(); }

  // The product of the extents of the axes [first, last).
  int64_t Product(int first, int last) const {
    int64_t product = 1;
    for (int axis = first; axis < last; ++axis) product *= dims_[axis];
    return product;
  }

  // Checks an axis, and counts a negative one from the end.
  int Axis(int64_t axis) const {
    if (axis < -rank() || axis >= rank()) [[unlikely]]
      ThrowBadAxis(axis);
    return static_cast<int>(axis < 0 ? axis + rank() : axis);
  }

  void SetExtent(int axis, int64_t extent) {
    if (extent < 0 || extent > dims_[axis]) [[unlikely]]
      return Grow(axis, extent);
    dims_[axis] = extent;
    numel_ = Product(0, rank());
  }
  void SwapAxes(int a, int b) { std::swap(dims_[a], dims_[b]); }

  friend bool operator==(const Shape& a, const Shape& b) { return a.dims_ == b.dims_; }

 private:
  // Zeros count as ones in the check, so that no stride or partial product overflows either.
  void Count() {
    int64_t bound = 1;
    int64_t numel = 1;
    for (const int64_t extent : dims_) {
      if (extent < 0 || __builtin_mul_overflow(bound, extent > 0 ? extent : 1, &bound))
          [[unlikely]] {
        ThrowBadExtents();
      }
      numel *= extent;
    }
    numel_ = numel;
  }
  void Grow(int axis, int64_t extent);
  [[noreturn]] void ThrowBadExtents() const;
  [[noreturn]] void ThrowBadAxis(int64_t axis) const;

  Dims dims_;
  int64_t numel_ = 1;
};

// The shape that all of them broadcast to, by NumPy's rule.
Shape BroadcastShapes(const Shape& a, const Shape& b);
Shape BroadcastShapes(std::initializer_list<Shape> shapes);

// "[2, 3]".
std::ostream& operator<<(std::ostream& out, const Dims& dims);
std::ostream& operator<<(std::ostream& out, const Shape& shape);

}  // namespace loden
