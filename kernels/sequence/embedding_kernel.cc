#include "loden/framework/kernel.h"

namespace loden {
namespace {

template <typename T>
DenseTensor EmbeddingKernel(const Context& ctx, const DenseTensor& table, const DenseTensor& ids,
                            std::optional<int64_t> padding_id) {
  const Rows rows(ctx, table, ids, padding_id);
  Launch launch(ctx);
  DenseTensor embedded = GatherRows<T>(launch, rows, rows.count(), EachRow());
  if (ids.rank() == 1) return embedded;
  Dims extents = ids.shape().dims();
  for (int axis = 1; axis < table.rank(); ++axis) extents.push_back(table.shape()[axis]);
  return embedded.Reshape(extents);
}

LODEN_REGISTER_KERNEL("embedding", EmbeddingKernel, FloatTypes, "table", "ids", "padding_id");

}  // namespace
}  // namespace loden
