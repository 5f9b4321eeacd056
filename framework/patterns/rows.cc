#include "loden/framework/patterns/rows.h"

#include "loden/framework/creation.h"
#include "loden/framework/operators/typed_operator.h"

namespace loden {
namespace {

bool HasContiguousRows(const DenseTensor& tensor) {
  return tensor.is_contiguous() || tensor.Select(0, 0).is_contiguous();
}

}  // namespace

Rows::Rows(const Context& ctx, const DenseTensor& tensor)
    : table_(&tensor), width_(tensor.shape().Product(1, tensor.rank())) {
  LODEN_REQUIRE(tensor.rank() > 0, kInvalidArgument, "a tensor of rank 0 has no rows");
  if (!HasContiguousRows(tensor)) table_ = &packed_table_.emplace(Contiguous(ctx, tensor));
}

Rows::Rows(const Context& ctx, const DenseTensor& table, const DenseTensor& ids,
           std::optional<int64_t> padding_id)
    : Rows(ctx, table) {
  static constinit TypedOperator<void(const DenseTensor&, int64_t)> check_indices("check_indices");
  const int64_t height = table.shape()[0];
  LODEN_REQUIRE(ids.dtype() == DataType::kInt64 || ids.dtype() == DataType::kInt32,
                kInvalidArgument, "ids must be int32 or int64, not ", ids.dtype());
  if (padding_id) {
    LODEN_REQUIRE(0 <= *padding_id && *padding_id < height, kOutOfRange, "padding id ", *padding_id,
                  " is out of range for ", height, " rows");
    padding_id_ = *padding_id;
    if (ctx.place().is_cpu()) zeros_ = Zeros(ctx, {width_}, table.dtype());
  }
  const bool ready = ids.dtype() == DataType::kInt64 && ids.is_contiguous();
  ids_ = ready ? &ids : &packed_ids_.emplace(Contiguous(ctx, Cast(ctx, ids, DataType::kInt64)));
  check_indices(ctx, *ids_, height);
}

}  // namespace loden
