#include "loden/framework/operators/registration.h"
#include "loden/framework/patterns/compact.h"
#include "loden/framework/patterns/gather_rows.h"
#include "loden/framework/patterns/mixed.h"
#include "loden/kernels/dense/index.h"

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

// `dy` with a row for each id.
DenseTensor OneRowEach(const Context& ctx, const DenseTensor& dy, const Shape& ids) {
  LODEN_REQUIRE(dy.rank() >= ids.rank() && std::equal(ids.begin(), ids.end(), dy.shape().begin()),
                kInvalidArgument, "'dy' has shape ", dy.shape(),
                ", which does not begin with the ids' shape ", ids);
  if (ids.rank() == 1) return dy;
  Dims extents{ids.numel()};
  for (int axis = ids.rank(); axis < dy.rank(); ++axis) extents.push_back(dy.shape()[axis]);
  return Contiguous(ctx, dy).Reshape(extents);
}

struct IsNot {
  LODEN_HOST_DEVICE bool operator()(int64_t id) const { return id != padding_id; }

  int64_t padding_id;
};

template <typename T>
SelectedRows EmbeddingGradKernel(const Context& ctx, const DenseTensor& dy, const DenseTensor& ids,
                                 int64_t height, std::optional<int64_t> padding_id) {
  dy.RequirePlace(ctx.place());
  DenseTensor rows = OneRowEach(ctx, dy, ids.shape());
  const Indices checked(ctx, ids, height);
  if (!padding_id) return {ToMixedVector<int64_t>(ctx, checked.tensor()), std::move(rows), height};
  RequirePaddingId(*padding_id, height);
  const DenseTensor flat = checked.tensor().Reshape({checked.count()});
  const DenseTensor kept = Compact<int64_t>(ctx, IsNot{*padding_id}, flat).kept;
  return {ToMixedVector<int64_t>(ctx, Gather(ctx, flat, kept)), Gather(ctx, rows, kept), height};
}

LODEN_REGISTER_KERNEL("embedding", EmbeddingKernel, NumberTypes, "table", "ids", "padding_id");
LODEN_REGISTER_KERNEL("embedding_grad", EmbeddingGradKernel, FloatTypes, "dy", "ids", "height",
                      "padding_id");

}  // namespace
}  // namespace loden
