// All-gathers of tensors whose sizes differ by rank. The ranks exchange their sizes, then their
// offsets or row numbers, and last their values, for which the host need not wait.

#include <algorithm>
#include <array>
#include <bit>
#include <functional>
#include <ranges>
#include <utility>

#include "loden/framework/collective/communicator_state.h"
#include "loden/framework/creation.h"
#include "loden/framework/lod_batches.h"

namespace loden {
namespace {

using internal::CollectiveCall;
using Runner = FunctionRef<DenseTensor(const Context&, CollectiveCall)>;

// What a rank tells the others first.
struct Outline {
  int64_t sparse = 0;
  int64_t depth_or_height = 0;
  int64_t dtype = 0;
  int64_t rank = 0;
  std::array<int64_t, kMaxRank> extents = {};
  int64_t index_count = 0;

  // Without what may differ by rank.
  Outline Common() const {
    Outline common = *this;
    common.extents[0] = common.index_count = 0;
    return common;
  }
  std::string ToString() const {
    return StrCat(sparse != 0 ? "SelectedRows of height " : "a LoDTensor of depth ",
                  depth_or_height, " with ", static_cast<DataType>(dtype), " values of shape ",
                  Dims(std::span(extents).first(rank)));
  }
  bool operator==(const Outline&) const = default;
};
using OutlineWords = std::array<int64_t, sizeof(Outline) / sizeof(int64_t)>;

struct Gathered {
  std::vector<int64_t> index;  // The ranks', end to end.
  DenseTensor values;
};

Gathered Gather(Runner run, const Context& ctx, Place engine_place, Outline mine,
                const std::vector<int64_t>& index, const DenseTensor& values) {
  values.RequirePlace(ctx.place());
  const Context near = internal::EngineContext(engine_place, ctx);
  const auto gather_numbers = [&](const std::vector<int64_t>& numbers,
                                  std::vector<int64_t> counts) {
    return ToVector<int64_t>(run(near, {.kind = Collective::kAllGather,
                                        .input = To(near, FromVector(numbers)),
                                        .rows = std::move(counts)}));
  };

  mine.dtype = std::to_underlying(values.dtype());
  mine.rank = values.rank();
  std::ranges::copy(values.shape(), mine.extents.begin());
  mine.index_count = std::ssize(index);
  const auto my_words = std::bit_cast<OutlineWords>(mine);
  const std::vector<int64_t> all_words = gather_numbers({my_words.begin(), my_words.end()}, {});

  std::vector<Outline> outlines;
  std::vector<int64_t> index_counts;
  std::vector<int64_t> rows;
  for (const auto chunk : all_words | std::views::chunk(my_words.size())) {
    OutlineWords words{};
    std::ranges::copy(chunk, words.begin());
    const Outline& outline = outlines.emplace_back(std::bit_cast<Outline>(words));
    LODEN_REQUIRE(outline.Common() == outlines[0].Common(), kInvalidArgument, "rank 0 has ",
                  outlines[0].ToString(), ", but rank ", outlines.size() - 1, " has ",
                  outline.ToString());
    index_counts.push_back(outline.index_count);
    rows.push_back(outline.extents[0]);
  }
  LODEN_REQUIRE(values.rank() > 0, kInvalidArgument, "a scalar has no rows to gather");
  return {gather_numbers(index, std::move(index_counts)),
          run(ctx, {.kind = Collective::kAllGather, .input = values, .rows = std::move(rows)})};
}

// Each level's size, and then its offsets.
std::vector<int64_t> Flatten(const LoD& lod) {
  std::vector<int64_t> numbers;
  for (const LoD::Level& level : LevelsOf(lod)) {
    numbers.push_back(std::ssize(level));
    numbers.append_range(level.HostRead());
  }
  return numbers;
}

// Takes one such LoD off the front.
LoD TakeLoD(std::span<const int64_t>& numbers, int depth) {
  std::vector<LoD::Level> levels;
  while (std::ssize(levels) < depth) {
    const std::span<const int64_t> offsets = numbers.subspan(1, numbers[0]);
    levels.emplace_back(offsets.begin(), offsets.end());
    numbers = numbers.subspan(1 + offsets.size());
  }
  return LoD::FromOffsets(levels);
}

}  // namespace

LoDTensor Communicator::AllGather(const Context& ctx, const LoDTensor& x) const {
  const int depth = x.lod().depth();
  auto [index, values] = internal::NamingErrors(Collective::kAllGather, [&] {
    RequireNoGroup("a ragged all-gather");
    return Gather(std::bind_front(&Communicator::Run, this), ctx, place(),
                  {.depth_or_height = depth}, Flatten(x.lod()), x.values());
  });
  std::span<const int64_t> rest = index;
  std::vector<LoD> lods;
  while (std::ssize(lods) < size()) lods.push_back(TakeLoD(rest, depth));
  return {std::move(values), MergeLoDs(lods)};
}

SelectedRows Communicator::AllGather(const Context& ctx, const SelectedRows& x) const {
  auto [rows, values] = internal::NamingErrors(Collective::kAllGather, [&] {
    RequireNoGroup("a sparse all-gather");
    return Gather(std::bind_front(&Communicator::Run, this), ctx, place(),
                  {.sparse = 1, .depth_or_height = x.height()}, {x.rows().begin(), x.rows().end()},
                  x.values());
  });
  return {rows, std::move(values), x.height()};
}

}  // namespace loden
