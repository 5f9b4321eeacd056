#pragma once

#include <cstdint>
#include <iosfwd>
#include <utility>

#include "loden/framework/dense_tensor.h"
#include "loden/memory/mixed_vector.h"

namespace loden {

// A tensor of `height` rows that is zero but for a few, such as an embedding table's gradient. Row
// `rows()[i]` holds row i of `values()`. Row numbers come in any order, and one that repeats means
// the sum. Copies share both parts.
class SelectedRows {
 public:
  SelectedRows() = default;
  // Throws unless there is one row of values for each number. The numbers may be on a device, so
  // one that is out of range is an error of the operator that follows it.
  SelectedRows(MixedVector<int64_t> rows, DenseTensor values, int64_t height)
      : rows_(std::move(rows)), values_(std::move(values)), height_(height) {
    LODEN_REQUIRE(height >= 0, kInvalidArgument, "the height ", height, " is negative");
    LODEN_REQUIRE(values_.rank() > 0 && std::cmp_equal(values_.shape()[0], rows_.size()),
                  kInvalidArgument, "there are ", rows_.size(),
                  " row numbers, but the values have shape ", values_.shape());
  }

  const MixedVector<int64_t>& rows() const { return rows_; }
  const DenseTensor& values() const { return values_; }
  int64_t height() const { return height_; }
  DataType dtype() const { return values_.dtype(); }
  Place place() const { return values_.place(); }

  // Of the dense tensor that it stands for.
  Shape shape() const {
    Shape whole = values_.shape();
    whole.SetExtent(0, height_);
    return whole;
  }

 private:
  MixedVector<int64_t> rows_;
  DenseTensor values_;
  int64_t height_ = 0;
};

// "rows [2, 0] of 5:", and then the values.
std::ostream& operator<<(std::ostream& out, const SelectedRows& tensor);

}  // namespace loden
