#include "loden/framework/patterns/rank.h"

#include <algorithm>

#include "loden/core/index_fault.h"
#include "loden/framework/creation.h"
#include "loden/framework/operators/typed_operator.h"

namespace loden {
namespace {

DenseTensor Rank(const Context& ctx, const DenseTensor& keys, int64_t count, const LoD& lod,
                 const LoD& kept, std::optional<int64_t> limit = std::nullopt) {
  return CallOperator<"rank_keys">(ctx, keys, count, lod, kept, limit);
}

void RequireCount(int64_t count) {
  LODEN_REQUIRE(count >= 0, kInvalidArgument, "cannot pick ", count, " elements");
}

// A counting sort, whose work also grows with the limit.
void OrderByCounting(const Context& ctx, std::span<const int64_t> indices, int64_t limit,
                     int64_t* order) {
  const DenseTensor counters = Zeros(ctx, {limit}, DataType::kUInt32);
  auto* next = counters.Write<uint32_t>(ctx);
  for (const int64_t index : indices) ++next[index];
  for (uint32_t before = 0; uint32_t& counter : std::span(next, limit))
    before += std::exchange(counter, before);
  for (int64_t i = 0; i < std::ssize(indices); ++i) order[next[indices[i]]++] = i;
}

DenseTensor OrderOf(const Context& ctx, std::span<const int64_t> indices, int64_t limit) {
  const int64_t count = std::ssize(indices);
  if (limit <= 16 * count && count <= UINT32_MAX) {
    DenseTensor order = Empty(ctx, {count}, DataType::kInt64);
    OrderByCounting(ctx, indices, limit, order.Write<int64_t>(ctx));
    return order;
  }
  const auto sort_as = [&]<typename Key>(Key) {
    const DenseTensor keys = Empty(ctx, {count}, kDataTypeOf<Key>);
    std::ranges::copy(indices, keys.Write<Key>(ctx));
    return RankKeys(ctx, keys, count);
  };
  return limit <= UINT32_MAX ? sort_as(uint32_t()) : sort_as(uint64_t());
}

}  // namespace

DenseTensor RankKeys(const Context& ctx, const DenseTensor& keys, int64_t count,
                     std::optional<int64_t> limit) {
  RequireCount(count);
  return Rank(ctx, keys, count, {}, {}, limit);
}

LoDTensor RankKeys(const Context& ctx, const DenseTensor& keys, const LoD& lod, int64_t count) {
  RequireCount(count);
  LoD kept = lod;
  if (count < lod.max_length()) {
    const std::span<const int64_t> offsets = lod.offsets().HostRead();
    LoD::Level level;
    {
      const WriteSpan<int64_t> sums = level.HostOverwrite(offsets.size());
      int64_t total = sums[0] = 0;
      for (size_t i = 1; i < offsets.size(); ++i)
        sums[i] = total += std::min(count, offsets[i] - offsets[i - 1]);
    }
    kept = lod.WithoutLastLevel().WithLastLevel(level);
  }
  const DenseTensor columns = Rank(ctx, keys, count, lod, kept);
  return {Contiguous(ctx, columns.Transpose()), kept};
}

IndexGroups GroupIndices(const Context& ctx, std::span<const int64_t> indices, int64_t limit) {
  for (const int64_t index : indices) {
    if (static_cast<uint64_t>(index) >= static_cast<uint64_t>(limit)) ThrowBadIndex(index, limit);
  }
  const int64_t count = std::ssize(indices);
  IndexGroups groups{Empty(ctx, {count + 1}, DataType::kInt64),
                     Empty(ctx, {count + 1}, DataType::kInt64), OrderOf(ctx, indices, limit)};
  const int64_t* order = groups.order.Read<int64_t>(ctx);
  int64_t* distinct = groups.distinct.Write<int64_t>(ctx);
  int64_t* offsets = groups.offsets.Write<int64_t>(ctx);
  int64_t found = 0;
  for (int64_t i = 0, previous = -1; i < count; ++i) {
    // A repeat is written too, and then overwritten: a branch would be hard to predict.
    const int64_t index = distinct[found] = indices[order[i]];
    offsets[found] = i;
    found += index != std::exchange(previous, index) ? 1 : 0;
  }
  offsets[found] = count;
  groups.distinct = groups.distinct.Slice(0, 0, found);
  groups.offsets = groups.offsets.Slice(0, 0, found + 1);
  return groups;
}

}  // namespace loden
