#include "loden/framework/creation.h"
#include "loden/framework/operators/registration.h"
#include "loden/framework/patterns/for_each.h"

namespace loden {
namespace {

template <bool kPosition>
struct RowNumbers {
  LODEN_HOST_DEVICE void operator()(SegmentRow at, int64_t /*column*/) const {
    out[at.row] = kPosition ? at.position : at.segment;
  }

  static LoDTensor Kernel(const Context& ctx, const LoD& lod) {
    RequireSequences(lod);
    const Shape shape{lod.row_count()};
    DenseTensor numbers = Empty(ctx, shape, DataType::kInt64);
    Launch launch(ctx);
    ForEachInSegments(launch, launch.Read(lod), shape[0], 1,
                      RowNumbers{launch.Write<int64_t>(numbers)});
    return {std::move(numbers), lod};
  }

  int64_t* out;
};

// A call with no tensor and no dtype picks the float32 kernel.
LODEN_REGISTER_UNTYPED_KERNEL("row_positions", RowNumbers<true>::Kernel, TypeList<float>, "lod");
LODEN_REGISTER_UNTYPED_KERNEL("row_sequences", RowNumbers<false>::Kernel, TypeList<float>, "lod");

}  // namespace
}  // namespace loden
