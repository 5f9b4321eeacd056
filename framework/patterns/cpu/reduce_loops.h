#pragma once

// The inner loops of reductions. They are inlined into RunVectorized's functions.

#include <algorithm>
#include <cstdint>
#include <utility>

#include "loden/framework/patterns/convert.h"
#include "loden/framework/patterns/cpu/lanes.h"
#include "loden/framework/patterns/rows.h"

namespace loden::cpu {

// Keeps GCC from vectorising or unrolling a loop that is too short to gain.
inline void KeepLoopSimple() { asm(""); }

// A reducer's steps on whole vectors.
template <typename Reducer, int kLanes>
struct VectorReducer {
  using A = typename Reducer::Accumulator;
  using Vector = Lanes<A, kLanes>;

  Vector Identity() const { return Vector::All(reducer.Identity()); }
  template <typename T>
  Vector Lift(const T* data) const {
    return Vector::Load(data).Map([r = reducer](A element) { return r.Lift(element); });
  }
  template <typename T>
  Vector Add(const Vector& total, const T* data) const {
    return total.Map([r = reducer](A sum, A element) { return r.Combine(sum, r.Lift(element)); },
                     Vector::Load(data));
  }
  Vector Combine(const Vector& earlier, const Vector& later) const {
    return earlier.Map(combine(), later);
  }
  auto combine() const {
    return [r = reducer](A earlier, A later) { return r.Combine(earlier, later); };
  }

  Reducer reducer;
};

// The total of the vectors `term(i)`, for every `step`th i in [first, last). Four totals take
// turns, so that no step waits for the one before, with one copy of `term`.
template <typename Vectors, typename Term>
auto TotalInTurns(const Vectors& vectors, int64_t first, int64_t last, int64_t step,
                  const Term& term) {
  auto a = vectors.Identity();
  auto b = a, c = a, d = a;
  for (; first < last; first += step)
    a = std::exchange(b, std::exchange(c, std::exchange(d, vectors.Combine(a, term(first)))));
  return vectors.Combine(vectors.Combine(a, b), vectors.Combine(c, d));
}

// The total of adjacent elements.
template <int kLanes, typename T, typename Reducer>
auto ReduceRun(const Reducer& reducer, const T* data, int64_t count) {
  using A = typename Reducer::Accumulator;
  using Vector = Lanes<A, kLanes>;
  const VectorReducer<Reducer, kLanes> vectors{reducer};
  const auto lift = [&](int64_t i) { return reducer.Lift(Load<A>(data, i)); };
  const T* const end = data + count;
  // Only AVX-512 masks loads well, and GCC only where they need no widening.
  constexpr bool kMasks = kLanes * sizeof(A) == 64 && sizeof(T) == sizeof(A);
  if (!kMasks && count < kLanes) {
    A total = reducer.Identity();
    for (int64_t i = 0; i < count; ++i, KeepLoopSimple()) total = reducer.Combine(total, lift(i));
    return total;
  }
  if (kMasks && count <= 4)
    return Lanes<A, 4>::OfFirst(count, lift, reducer.Identity()).Fold(vectors.combine());
  auto a = vectors.Identity();
  if (count > 4 * kLanes) {
    auto b = a, c = a, d = a;
    for (; end - data > 4 * kLanes; data += 4 * kLanes) {
      a = vectors.Add(a, data);
      b = vectors.Add(b, data + kLanes);
      c = vectors.Add(c, data + 2 * kLanes);
      d = vectors.Add(d, data + 3 * kLanes);
    }
    a = vectors.Combine(vectors.Combine(a, b), vectors.Combine(c, d));
  }
  for (; end - data > kLanes; data += kLanes) a = vectors.Add(a, data);
  if constexpr (kMasks) {
    a = vectors.Combine(a, Vector::OfFirst(end - data, lift, reducer.Identity()));
  } else {
    // The last vector overlaps the one before.
    const auto unless_counted = [counted = static_cast<A>(kLanes - (end - data)),
                                 none = reducer.Identity()](A term, A lane) {
      return lane < counted ? none : term;
    };
    a = vectors.Combine(a, vectors.Lift(end - kLanes).Map(unless_counted, Vector::Iota()));
  }
  return a.Fold(vectors.combine());
}

// Calls `visit(number, row, soon)` for the rows [first, last), which are not none, from `column`
// on. `soon` is the row that is `ahead` of each.
template <bool kHasIds, typename T, typename Visit>
void ForEachRow(const RowReader<T>& rows, int64_t first, int64_t last, int64_t column,
                int64_t ahead, const Visit& visit) {
  const auto* base = reinterpret_cast<const char*>(rows.data + column);
  const int64_t pitch = rows.stride * sizeof(T);
  const auto at = [](const char* address) { return reinterpret_cast<const T*>(address); };
  if constexpr (!kHasIds) {
    const char* row = base + first * pitch;
    do {
      visit(first, at(row), at(row + ahead * pitch));
      row += pitch;
    } while (++first != last);
  } else {
    if (last + ahead > rows.count) ahead = 0;
    const int64_t* id = rows.ids + first;
    do {
      const T* row = at(base + *id * pitch);
      if (*id == rows.padding_id) [[unlikely]]
        row = rows.zeros;
      visit(id - rows.ids, row, at(base + id[ahead] * pitch));
    } while (++id != rows.ids + last);
  }
}

// Rows of up to this many whole vectors, and one more, get a loop for just their number.
inline constexpr int kMaxExactWhole = 3;

// The totals of kLanes to (kWhole + 1) * kLanes columns, in registers. After the whole vectors
// comes one that ends with the last column; that it may overlap them costs less than a mask would.
// One loop serves all the wider rows, as the branches that skip unused vectors always go the same
// way.
template <typename Reducer, int kLanes, int kWhole>
class ColumnTotals {
 public:
  using Vectors = VectorReducer<Reducer, kLanes>;
  using Vector = typename Vectors::Vector;
  static constexpr int64_t kMaxColumns = (kWhole + 1) * kLanes;

  ColumnTotals(const Reducer& reducer, int64_t columns) : last_(columns - kLanes) {
    [&]<int... k>(std::integer_sequence<int, k...>) {
      ((totals_[k] = Vectors{reducer}.Identity()), ...);
    }(std::make_integer_sequence<int, kWhole + 1>());
  }

  // With kPrefetch it also asks for the same columns of the row `soon`.
  template <bool kPrefetch, typename T>
  void Add(const Reducer& reducer, const T* row, const T* soon) {
    constexpr bool kFitsInLine = kMaxColumns * sizeof(T) <= 64;
    if (kPrefetch && kFitsInLine) __builtin_prefetch(soon);
    ForEach([&](Vector& total, int64_t column) {
      if (kPrefetch && !kFitsInLine) __builtin_prefetch(soon + column);
      total = Vectors{reducer}.Add(total, row + column);
    });
  }

  // Narrow rows have too few vectors to hide the time that each step waits for the one before.
  template <typename T>
  void AddFour(const Reducer& reducer, const T* row, int64_t stride) {
    const Vectors vectors{reducer};
    ForEach([&](Vector& total, int64_t column) {
      const auto pair = [&](const T* first) {
        return vectors.Add(vectors.Lift(first), first + stride);
      };
      total = vectors.Combine(total,
                              vectors.Combine(pair(row + column), pair(row + 2 * stride + column)));
    });
  }

  // Calls `visit(vector, its first column)`.
  template <typename Visit>
  void ForEach(const Visit& visit) {
    [&]<int... k>(std::integer_sequence<int, k...>) {
      (void)(((kWhole <= kMaxExactWhole || k * kLanes < last_) &&
              (visit(totals_[k], k * kLanes), true)) &&
             ...);
    }(std::make_integer_sequence<int, kWhole>());
    visit(totals_[kWhole], last_);
  }

 private:
  int64_t last_;
  Vector totals_[kWhole + 1];
};

}  // namespace loden::cpu
