#include <limits>
#include <optional>

#include "loden/framework/creation.h"
#include "loden/framework/operators/registration.h"
#include "loden/framework/patterns/device/rank.h"

#ifndef __CUDACC__
#include "loden/framework/patterns/cpu/rank.h"
#endif

namespace loden {
namespace {

void RequireNoLonger(const LoD& kept, const LoD& lod) {
  bool fits = kept.depth() > 0 && kept.sequence_count() == lod.sequence_count();
  const int64_t* taken = fits ? kept.offsets().data() : nullptr;
  const int64_t* offsets = lod.offsets().data();
  for (int64_t i = 0, count = lod.sequence_count(); fits && i < count; ++i)
    fits = taken[i + 1] - taken[i] <= offsets[i + 1] - offsets[i];
  LODEN_REQUIRE(fits, kInvalidArgument, "cannot pick sequences of ", kept, " from ", lod);
}

// See RankKeys. Without levels in `lod`, the last axis is one sequence, of which `count` are kept.
template <typename Key>
DenseTensor RankKeysKernel(const Context& ctx, const DenseTensor& keys, int64_t count,
                           const LoD& lod, const LoD& kept_lod, std::optional<int64_t> limit) {
  const bool ragged = lod.depth() > 0;
  const int64_t rows = keys.extent(-1);
  if (ragged) {
    RequireRows(lod, {rows});
    RequireNoLonger(kept_lod, lod);
  } else {
    LODEN_REQUIRE(0 <= count && count <= rows, kOutOfRange, "cannot pick ", count, " of ", rows,
                  " elements");
  }
  Shape shape = keys.shape();
  shape.SetExtent(shape.rank() - 1, ragged ? kept_lod.row_count() : count);
  DenseTensor result = Empty(ctx, shape, DataType::kInt64);
  if (result.numel() == 0) return result;
  const DenseTensor packed = Contiguous(ctx, keys);
  Launch launch(ctx);
  const Segments segments = ragged ? launch.Read(lod) : Segments{nullptr, 1, rows};
  const Segments kept = ragged ? launch.Read(kept_lod) : Segments{nullptr, 1, count};
  const int64_t batches = keys.numel() / rows;
  const Key* data = launch.Read<Key>(packed);
  auto* out = launch.Write<int64_t>(result);
#ifndef __CUDACC__
  if (ctx.place().is_cpu()) {
    cpu::RankKeys(ctx, data, batches, segments, kept, out);
    return result;
  }
#endif
  const auto top =
      static_cast<Key>(Min<uint64_t>(limit.value_or(-1), std::numeric_limits<Key>::max()));
  device::RankKeys(launch, device::RunsOfKeys<Key>{data, top, batches, device::Divider(rows),
                                                   segments, kept, result.extent(-1), out});
  return result;
}

using KeyTypes = TypeList<uint32_t, uint64_t>;
LODEN_REGISTER_KERNEL("rank_keys", RankKeysKernel, KeyTypes, "keys", "count", "lod", "kept",
                      "limit");

}  // namespace
}  // namespace loden
