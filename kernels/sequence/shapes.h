#pragma once

// Shapes of rows, as the ragged kernels check them.

#include <cstdint>

#include "loden/framework/lod_tensor.h"
#include "loden/framework/patterns/launch.h"

namespace loden {

// Elements in a row.
inline int64_t WidthOf(const DenseTensor& rows) { return rows.shape().Product(1, rows.rank()); }

inline Shape WithRows(Shape shape, int64_t count) {
  LODEN_REQUIRE(shape.rank() > 0, kInvalidArgument, "a tensor of rank 0 has no rows");
  shape.SetExtent(0, count);
  return shape;
}

inline void RequireShape(const char* name, const DenseTensor& tensor, const Shape& shape) {
  LODEN_REQUIRE(tensor.shape() == shape, kInvalidArgument, "'", name, "' has shape ",
                tensor.shape(), ", not ", shape);
}

inline void RequireAlike(const char* name, const LoDTensor& tensor, const LoDTensor& model) {
  LODEN_REQUIRE(tensor.lod() == model.lod(), kInvalidArgument, "'", name, "' has the LoD ",
                tensor.lod(), ", not ", model.lod());
  RequireShape(name, tensor.values(), model.values().shape());
}

inline void RequireOneIdEachRow(const LoDTensor& ids) {
  LODEN_REQUIRE(ids.values().rank() == 1, kInvalidArgument, "ids must have one axis, not shape ",
                ids.values().shape());
}

// Of the table's rows at ragged ids.
inline Shape ShapeOfLookUp(const DenseTensor& table, const LoDTensor& ids) {
  RequireOneIdEachRow(ids);
  return WithRows(table.shape(), ids.values().numel());
}

inline Shape ShapeOfWeightedLookUp(const DenseTensor& table, const LoDTensor& ids,
                                   const DenseTensor& weights) {
  const Shape rows = ShapeOfLookUp(table, ids);
  RequireRows(ids.lod(), rows);
  RequireShape("weights", weights, ids.values().shape());
  return rows;
}

}  // namespace loden
