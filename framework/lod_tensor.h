#pragma once

#include <iosfwd>
#include <utility>

#include "loden/framework/dense_tensor.h"
#include "loden/framework/lod.h"

namespace loden {

// A ragged tensor: the rows of all its sequences end to end along the first axis, with no padding,
// and a LoD that groups them. Copies share both.
class LoDTensor {
 public:
  LoDTensor() = default;
  // Throws unless the LoD, if it has levels, covers exactly the rows of `values`.
  LoDTensor(DenseTensor values, LoD lod) : values_(std::move(values)), lod_(std::move(lod)) {
    if (lod_.depth() == 0) return;
    LODEN_REQUIRE(values_.rank() > 0 && values_.shape()[0] == lod_.row_count(), kInvalidArgument,
                  "LoD level ", lod_.depth() - 1, ", position ", lod_.sequence_count(),
                  ": it ends at row ", lod_.row_count(), ", but the values have shape ",
                  values_.shape());
  }

  const DenseTensor& values() const { return values_; }
  const LoD& lod() const { return lod_; }
  DataType dtype() const { return values_.dtype(); }
  Place place() const { return values_.place(); }

 private:
  DenseTensor values_;
  LoD lod_;
};

// Prints nested lists, one for each sequence.
std::ostream& operator<<(std::ostream& out, const LoDTensor& tensor);

}  // namespace loden
