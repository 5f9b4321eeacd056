#include "loden/framework/patterns/cpu/rank.h"

#include <hwy/contrib/sort/vqsort.h>

#include <algorithm>
#include <limits>
#include <numeric>
#include <vector>

#include "loden/framework/patterns/cpu/lanes.h"
#include "loden/framework/patterns/cpu/tasks.h"
#include "loden/framework/patterns/vectorized.h"

namespace loden::cpu {
namespace {

// Up to this many keys, comparing each with each beats any branch.
constexpr int64_t kFew = 64;
// A longer run is shared between threads.
constexpr int64_t kPiece = 1 << 15;

// For up to four keys, where even setting up a vector costs more.
template <typename Key>
void RankFour(const Key* keys, int64_t length, int64_t count, int64_t* positions) {
  Key padded[4];
  for (int i = 0; i < 4; ++i)
    padded[i] = keys[std::min<int64_t>(i, length - 1)] | -static_cast<Key>(i >= length);
  uint32_t order = 0;  // A byte for each rank.
  for (uint32_t i = 1; i < 4; ++i) {
    int rank = 0;
    for (uint32_t j = 0; j < 4; ++j) rank += j < i ? padded[j] <= padded[i] : padded[j] < padded[i];
    order |= i << 8 * rank;
  }
  for (int64_t i = 0; i < 4; ++i) {
    const int64_t rank = std::min(i, count - 1);
    positions[rank] = order >> 8 * rank & 0xff;
  }
}

template <int kLanes, typename Key>
void RankFew(const Key* keys, int64_t length, int64_t count, int64_t* positions) {
  using Vector = Lanes<Key, kLanes>;
  uint8_t order[kFew];
  for (int64_t first = 0; first < length; first += kLanes) {
    const auto lanes = static_cast<int>(std::min<int64_t>(kLanes, length - first));
    const Vector own_positions = Vector::Iota().Map([=](Key lane) -> Key { return lane + first; });
    const Vector own = Vector::OfFirst(lanes, [=](int lane) { return keys[first + lane]; }, 0);
    Vector ranks = Vector::All(0);
    for (int64_t j = 0; j < length; ++j) {
      ranks = ranks.Map(
          [other = keys[j], at = static_cast<Key>(j)](Key rank, Key key, Key position) -> Key {
            return (other < key) | ((other == key) & (at < position)) ? rank + 1 : rank;
          },
          own, own_positions);
    }
    Key found[kLanes];
    ranks.Store(found);
    for (int64_t lane = 0; lane < lanes; ++lane) order[found[lane]] = first + lane;
  }
  std::copy_n(order, count, positions);
}

// Finds the `count` smallest of one run of keys after another, and keeps its buffers between them.
template <typename Key>
class Ranker {
 public:
  void Rank(const Key* keys, int64_t length, int64_t count, int64_t* positions) {
    if (count == 0) return;
    if (length <= 4) return RankFour(keys, length, count, positions);
    const int64_t groups = count <= 8 ? 16 : count <= 32 ? 64 : RoundUp<int64_t>(2 * count, 64);
    if (length <= kFew || length < 4 * groups) return RankAll(keys, length, count, positions);
    Sift(keys, length, Bound(keys, length, groups, count));
    RankAll(keys_.data(), std::ssize(keys_), count, positions);
    for (int64_t& position : std::span(positions, count)) position = positions_[position];
  }

  // Of the keys at `candidates`, which ascend wherever their keys are equal.
  void RankAmong(const Key* keys, std::span<const int64_t> candidates, int64_t count,
                 int64_t* positions) {
    keys_.clear();
    for (const int64_t position : candidates) keys_.push_back(keys[position]);
    RankAll(keys_.data(), std::ssize(keys_), count, positions);
    for (int64_t& position : std::span(positions, count)) position = candidates[position];
  }

 private:
  // A key that at least `count` keys do not exceed, and usually few more: the `count`th smallest of
  // the minima of some interleaved groups.
  Key Bound(const Key* keys, int64_t length, int64_t groups, int64_t count) {
    keys_.assign(keys, keys + groups);
    RunVectorized([=, minima = keys_.data()](auto /*bytes*/) {
      for (int64_t group = 0; group < groups; group += 16) {
        Key least[16];
        std::copy_n(minima + group, 16, least);
        for (int64_t first = groups + group; first + 16 <= length; first += groups) {
#pragma omp simd
          for (int j = 0; j < 16; ++j) least[j] = std::min(least[j], keys[first + j]);
        }
        std::copy_n(least, 16, minima + group);
      }
    });
    positions_.resize(count);
    RankAll(keys_.data(), groups, count, positions_.data());
    return keys_[positions_.back()];
  }

  // Keeps the keys that do not exceed `bound`, and their positions.
  void Sift(const Key* keys, int64_t length, Key bound) {
    keys_.clear();
    positions_.clear();
    RunVectorized([&](auto /*bytes*/) {
      for (int64_t first = 0; first < length; first += 32) {
        const int64_t block = std::min<int64_t>(32, length - first);
        uint32_t passing = 0;
        for (uint32_t j = 0; j < static_cast<uint32_t>(block); ++j)
          passing |= keys[first + j] <= bound ? 1U << j : 0;
        for (; passing != 0; passing &= passing - 1) Keep(keys, first + __builtin_ctz(passing));
      }
    });
  }

  [[gnu::noinline]] void Keep(const Key* keys, int64_t position) {
    keys_.push_back(keys[position]);
    positions_.push_back(position);
  }

  void RankAll(const Key* keys, int64_t length, int64_t count, int64_t* positions) {
    if (length <= kFew) {
      return RunVectorized([=](auto bytes) {
        RankFew<decltype(bytes)::value / sizeof(Key)>(keys, length, count, positions);
      });
    }
    // A key and its position make one number, so no two are equal.
    if (sizeof(Key) == 4 && length <= UINT32_MAX) {
      auto* items = Room<uint64_t>(length);
      for (int64_t i = 0; i < length; ++i) items[i] = uint64_t{keys[i]} << 32 | i;
      SortFirst(items, length, count);
      for (int64_t i = 0; i < count; ++i) positions[i] = static_cast<uint32_t>(items[i]);
    } else {
      auto* items = Room<hwy::uint128_t>(length);
      for (int64_t i = 0; i < length; ++i)
        items[i] = {.lo = static_cast<uint64_t>(i), .hi = keys[i]};
      SortFirst(items, length, count);
      for (int64_t i = 0; i < count; ++i) positions[i] = static_cast<int64_t>(items[i].lo);
    }
  }

  template <typename Item>
  static void SortFirst(Item* items, int64_t length, int64_t count) {
    if (count > length / 2) return hwy::VQSort(items, length, hwy::SortAscending());
    hwy::VQPartialSort(items, length, count, hwy::SortAscending());
  }

  template <typename Item>
  Item* Room(int64_t count) {
    items_.resize(std::max<size_t>(items_.size(), CeilDiv<size_t>(count * sizeof(Item), 16)));
    return reinterpret_cast<Item*>(items_.data());
  }

  std::vector<Key> keys_;
  std::vector<int64_t> positions_;
  std::vector<hwy::uint128_t> items_;
};

// The best of each piece, and then the best of those.
template <typename Key>
void RankLong(const Context& ctx, const Key* keys, int64_t length, int64_t count,
              int64_t* positions) {
  const int64_t pieces = length / kPiece;
  std::vector<int64_t> candidates(pieces * count);
  RunTasks(ctx, pieces, [&](int64_t piece) {
    const int64_t first = piece * kPiece;
    const std::span<int64_t> best(&candidates[piece * count], count);
    Ranker<Key>().Rank(keys + first, piece + 1 == pieces ? length - first : kPiece, count,
                       best.data());
    for (int64_t& position : best) position += first;
  });
  Ranker<Key>().RankAmong(keys, candidates, count, positions);
}

}  // namespace

template <typename Key>
void RankKeys(const Context& ctx, const Key* keys, int64_t batches, const Segments& segments,
              const Segments& kept, int64_t* positions) {
  const int64_t rows = segments.begin(segments.count);
  const int64_t kept_rows = kept.begin(kept.count);
  // A task does the segments that begin among its keys.
  RunRanges(ctx, batches * rows, 2, [&](int64_t first, int64_t last) {
    Ranker<Key> ranker;
    for (int64_t batch = first / rows; batch * rows < last; ++batch) {
      const int64_t skipped = first - batch * rows;
      const int64_t end = std::min(rows, last - batch * rows);
      for (int64_t i = skipped <= 0 ? 0 : segments.FirstReaching(skipped, 0);
           segments.begin(i) < end; ++i) {
        const Key* run = keys + batch * rows + segments.begin(i);
        int64_t* out = positions + batch * kept_rows + kept.begin(i);
        const int64_t length = segments.end(i) - segments.begin(i);
        const int64_t count = kept.end(i) - kept.begin(i);
        if (length >= 2 * kPiece && count > 0 && count <= kPiece / 16) {
          RankLong(ctx, run, length, count, out);
        } else {
          ranker.Rank(run, length, count, out);
        }
      }
    }
  });
}

template void RankKeys(const Context&, const uint32_t*, int64_t, const Segments&, const Segments&,
                       int64_t*);
template void RankKeys(const Context&, const uint64_t*, int64_t, const Segments&, const Segments&,
                       int64_t*);

}  // namespace loden::cpu
