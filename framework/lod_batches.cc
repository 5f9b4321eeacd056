#include "loden/framework/lod_batches.h"

#include <algorithm>
#include <span>

#include "loden/core/arithmetic.h"
#include "loden/framework/patterns/cpu/offsets.h"

namespace loden {
namespace {

// The entries [begin, end) of the level `first`, which may be the depth: then they are rows.
LoD SliceLevels(const LoD& lod, int first, int64_t begin, int64_t end) {
  std::vector<LoD::Level> levels;
  levels.reserve(lod.depth() - first);
  for (int level = first; level < lod.depth(); ++level) {
    const LoD::Level& offsets = lod.offsets(level);
    if (end - begin == lod.sequence_count(level)) {
      levels.push_back(offsets);
    } else {
      const std::span<const int64_t> part = offsets.HostRead().subspan(begin, end - begin + 1);
      cpu::ShiftOffsets(levels.emplace_back().HostOverwrite(part.size()).data(), part, -part[0]);
    }
    begin = offsets[begin];
    end = offsets[end];
  }
  return levels.empty() ? LoD() : LoD::FromOffsets(levels);
}

// Cuts for pieces that are each as long as `most` rows allow, while that leaves a sequence for each
// piece to come. The last cut falls short of the end if `most` is too few.
std::vector<int64_t> CutGreedily(std::span<const int64_t> starts, int64_t count, int64_t most) {
  const int64_t sequences = std::ssize(starts) - 1;
  std::vector<int64_t> cuts = {0};
  for (int64_t to_come = count - 1; to_come >= 0; --to_come) {
    const int64_t begin = cuts.back();
    const int64_t last_row = starts[begin] + std::min(most, starts.back() - starts[begin]);
    const int64_t end = std::ranges::upper_bound(starts, last_row) - starts.begin() - 1;
    cuts.push_back(std::min(end, std::max(sequences - to_come, begin + 1)));
  }
  return cuts;
}

// The top-level sequence at which each piece begins, and then their number.
std::vector<int64_t> Cuts(const LoD& lod, int64_t count, Balance balance) {
  LODEN_REQUIRE(count > 0, kInvalidArgument, "cannot split a batch into ", count, " pieces");
  const int64_t sequences = lod.sequence_count(0);
  if (balance == Balance::kSequences) {
    std::vector<int64_t> cuts(static_cast<size_t>(count) + 1);
    for (int64_t i = 0; i <= count; ++i)
      cuts[i] = i * (sequences / count) + std::min(i, sequences % count);
    return cuts;
  }
  const LoD::Level starts = AbsoluteOffsets(lod, 0);
  int64_t most = CeilDiv(lod.row_count(), count);
  for (int64_t enough = lod.row_count(); most < enough;) {
    const int64_t middle = most + (enough - most) / 2;
    if (CutGreedily(starts.HostRead(), count, middle).back() == sequences) {
      enough = middle;
    } else {
      most = middle + 1;
    }
  }
  return CutGreedily(starts.HostRead(), count, most);
}

template <typename Batch>
std::vector<Batch> SliceAt(const Batch& batch, const std::vector<int64_t>& cuts) {
  std::vector<Batch> pieces;
  pieces.reserve(cuts.size() - 1);
  for (size_t i = 1; i < cuts.size(); ++i)
    pieces.push_back(SliceSequences(batch, 0, cuts[i - 1], cuts[i]));
  return pieces;
}

LoD::Level MergeLevel(const std::vector<LoD>& batches, int level) {
  int64_t count = 0;
  for (const LoD& batch : batches) count += batch.sequence_count(level);
  for (const LoD& batch : batches) {
    if (batch.sequence_count(level) == count) return batch.offsets(level);
  }
  LoD::Level merged;
  const WriteSpan<int64_t> sums = merged.HostOverwrite(count + 1);
  int64_t* next = sums.begin();
  int64_t total = 0;
  for (const LoD& batch : batches) {
    const std::span<const int64_t> offsets = batch.offsets(level).HostRead();
    const int64_t before = total;
    LODEN_REQUIRE(!__builtin_add_overflow(before, offsets.back(), &total), kOutOfRange,
                  "the merged batches overflow the 64-bit offsets");
    cpu::ShiftOffsets(next, offsets, before);
    next += offsets.size() - 1;
  }
  return merged;
}

}  // namespace

std::pair<int64_t, int64_t> RowRange(const LoD& lod, int64_t level, int64_t begin, int64_t end) {
  int index = LevelIndex(lod, level);
  LODEN_REQUIRE(0 <= begin && begin <= end && end <= lod.sequence_count(index), kOutOfRange,
                "sequences [", begin, ", ", end, ") are out of range for the ",
                lod.sequence_count(index), " of LoD level ", index);
  for (; index < lod.depth(); ++index) {
    begin = lod.offsets(index)[begin];
    end = lod.offsets(index)[end];
  }
  return {begin, end};
}

LoD SliceSequences(const LoD& lod, int64_t level, int64_t begin, int64_t end) {
  RowRange(lod, level, begin, end);  // Checks them.
  return SliceLevels(lod, LevelIndex(lod, level), begin, end);
}

LoDTensor SliceSequences(const LoDTensor& x, int64_t level, int64_t begin, int64_t end) {
  const auto [first, last] = RowRange(x.lod(), level, begin, end);
  return {x.values().Slice(0, first, last), SliceSequences(x.lod(), level, begin, end)};
}

LoDTensor SequenceAt(const LoDTensor& x, int64_t index, int64_t level) {
  const LoD& lod = x.lod();
  const int own = LevelIndex(lod, level);
  LODEN_REQUIRE(0 <= index && index < lod.sequence_count(own), kOutOfRange, "sequence ", index,
                " is out of range for the ", lod.sequence_count(own), " of LoD level ", own);
  const auto [first, last] = RowRange(lod, own, index, index + 1);
  return {x.values().Slice(0, first, last),
          SliceLevels(lod, own + 1, lod.offsets(own)[index], lod.offsets(own)[index + 1])};
}

std::vector<LoD> SplitBatch(const LoD& lod, int64_t count, Balance balance) {
  return SliceAt(lod, Cuts(lod, count, balance));
}

std::vector<LoDTensor> SplitBatch(const LoDTensor& x, int64_t count, Balance balance) {
  return SliceAt(x, Cuts(x.lod(), count, balance));
}

LoD MergeLoDs(const std::vector<LoD>& batches) {
  LODEN_REQUIRE(!batches.empty(), kInvalidArgument, "there are no batches to merge");
  const int depth = batches[0].depth();
  for (size_t i = 1; i < batches.size(); ++i) {
    LODEN_REQUIRE(batches[i].depth() == depth, kInvalidArgument, "batch ", i,
                  " has a LoD of depth ", batches[i].depth(), ", not ", depth);
  }
  std::vector<LoD::Level> levels;
  levels.reserve(depth);
  for (int level = 0; level < depth; ++level) levels.push_back(MergeLevel(batches, level));
  return LoD::FromOffsets(levels);
}

LoD PickSequences(const LoD& lod, const std::vector<int64_t>& indices, int64_t level) {
  const int top = LevelIndex(lod, level);
  const int64_t count = lod.sequence_count(top);
  for (size_t i = 0; i < indices.size(); ++i) {
    LODEN_REQUIRE(0 <= indices[i] && indices[i] < count, kOutOfRange, "index ", indices[i],
                  " at position ", i, " is out of range for the ", count,
                  " sequences of LoD level ", top);
  }
  LoD result;
  std::span<const int64_t> picked = indices;
  std::vector<int64_t> held;
  for (int index = top;; ++index) {
    const int64_t* offsets = lod.offsets(index).data();
    const LoD::Level sums = SumLengths(
        std::ssize(picked), [=](int64_t i) { return offsets[picked[i] + 1] - offsets[picked[i]]; });
    result = result.WithLastLevel(sums);
    if (index + 1 == lod.depth()) return result;
    std::vector<int64_t> inside;
    inside.reserve(sums.back());
    for (const int64_t sequence : picked) {
      for (int64_t i = offsets[sequence]; i < offsets[sequence + 1]; ++i) inside.push_back(i);
    }
    picked = held = std::move(inside);
  }
}

}  // namespace loden
