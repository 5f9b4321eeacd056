#include "loden/framework/patterns/indices.h"

#include "loden/framework/copy.h"
#include "loden/framework/operators/typed_operator.h"

namespace loden {

Indices::Indices(const Context& ctx, const DenseTensor& indices, int64_t limit,
                 std::optional<int64_t> exempt)
    : tensor_(&indices), limit_(limit) {
  LODEN_REQUIRE(indices.dtype() == DataType::kInt64 || indices.dtype() == DataType::kInt32,
                kInvalidArgument, "indices must be int32 or int64, not ", indices.dtype());
  if (indices.dtype() != DataType::kInt64 || !indices.is_contiguous())
    tensor_ = &packed_.emplace(Contiguous(ctx, Cast(ctx, indices, DataType::kInt64)));
  CallOperator<"check_indices", void>(ctx, *tensor_, limit, exempt);
}

}  // namespace loden
