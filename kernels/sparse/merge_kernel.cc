#include <vector>

#include "loden/framework/operators/registration.h"
#include "loden/framework/patterns/rank.h"
#include "loden/kernels/dense/index.h"
#include "loden/kernels/dense/stock_reducers.h"

namespace loden {
namespace {

SelectedRows Concatenated(const Context& ctx, const std::vector<SelectedRows>& tensors) {
  MixedVector<int64_t> rows;
  std::vector<DenseTensor> values;
  for (const SelectedRows& tensor : tensors) {
    LODEN_REQUIRE(tensor.shape() == tensors[0].shape(), kInvalidArgument,
                  "cannot merge rows of shapes ", tensors[0].shape(), " and ", tensor.shape());
    rows.append_range(tensor.rows());
    values.push_back(tensor.values());
  }
  return {std::move(rows), Concat(ctx, values), tensors[0].height()};
}

MixedVector<int64_t> VectorOf(const DenseTensor& numbers) {
  const std::span<const int64_t> elements = numbers.HostRead<int64_t>();
  return {elements.begin(), elements.end()};
}

// The host groups the row numbers, since it needs their count in any case.
template <typename T>
SelectedRows Merge(const Context& ctx, const SelectedRows& x) {
  const IndexGroups groups = GroupIndices(ctx.At(Place()), x.rows().HostRead(), x.height());
  const DenseTensor order = To(ctx, groups.order);
  const Rows rows(ctx, x.values(), order, std::nullopt);
  return {VectorOf(groups.distinct),
          ReduceSequences<T>(ctx, ScaledSum<ComputeType<T>>(), rows,
                             LoD().WithLastLevel(VectorOf(groups.offsets))),
          x.height()};
}

template <typename T>
SelectedRows MergeKernel(const Context& ctx, const std::vector<SelectedRows>& tensors) {
  LODEN_REQUIRE(!tensors.empty(), kInvalidArgument, "there are no tensors to merge");
  return tensors.size() == 1 ? Merge<T>(ctx, tensors[0])
                             : Merge<T>(ctx, Concatenated(ctx, tensors));
}

LODEN_REGISTER_KERNEL("merge_rows", MergeKernel, FloatTypes, "tensors");

}  // namespace
}  // namespace loden
