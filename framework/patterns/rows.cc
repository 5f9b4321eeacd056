#include "loden/framework/patterns/rows.h"

#include "loden/framework/creation.h"

namespace loden {
namespace {

bool HasContiguousRows(const DenseTensor& tensor) {
  return tensor.is_contiguous() || tensor.Select(0, 0).is_contiguous();
}

}  // namespace

void RequirePaddingId(int64_t id, int64_t height) {
  LODEN_REQUIRE(0 <= id && id < height, kOutOfRange, "padding id ", id, " is out of range for ",
                height, " rows");
}

Rows::Rows(const Context& ctx, const DenseTensor& tensor)
    : table_(&tensor), width_(tensor.shape().Product(1, tensor.rank())) {
  LODEN_REQUIRE(tensor.rank() > 0, kInvalidArgument, "a tensor of rank 0 has no rows");
  if (!HasContiguousRows(tensor)) table_ = &packed_table_.emplace(Contiguous(ctx, tensor));
}

Rows::Rows(const Context& ctx, const DenseTensor& table, const DenseTensor& ids,
           std::optional<int64_t> padding_id)
    : Rows(ctx, table) {
  const int64_t height = table.shape()[0];
  if (padding_id) {
    RequirePaddingId(*padding_id, height);
    padding_id_ = *padding_id;
    if (ctx.place().is_cpu()) zeros_ = Zeros(ctx, {width_}, table.dtype());
  }
  ids_.emplace(ctx, ids, height);
}

}  // namespace loden
