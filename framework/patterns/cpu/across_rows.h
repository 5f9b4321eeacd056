#pragma once

// MapRows with a row in each lane of a vector, for rows that are short or lie side by side. The
// functor's numbers are then Lanes, with the arithmetic below.

#include <algorithm>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "loden/framework/math.h"
#include "loden/framework/patterns/cpu/reduce_loops.h"
#include "loden/framework/patterns/cpu/tiles.h"
#include "loden/framework/patterns/row_views.h"
#include "loden/framework/patterns/vectorized.h"

namespace loden::cpu {

#define LODEN_LANE_OPERATOR(op)                                            \
  template <typename A, int kLanes>                                        \
  auto operator op(const Lanes<A, kLanes>& a, const Lanes<A, kLanes>& b) { \
    return a.Map([](A x, A y) { return x op y; }, b);                      \
  }                                                                        \
  template <typename A, int kLanes>                                        \
  auto operator op(const Lanes<A, kLanes>& a, std::type_identity_t<A> b) { \
    return a op Lanes<A, kLanes>::All(b);                                  \
  }                                                                        \
  template <typename A, int kLanes>                                        \
  auto operator op(std::type_identity_t<A> a, const Lanes<A, kLanes>& b) { \
    return Lanes<A, kLanes>::All(a) op b;                                  \
  }
LODEN_LANE_OPERATOR(+)
LODEN_LANE_OPERATOR(-)
LODEN_LANE_OPERATOR(*)
LODEN_LANE_OPERATOR(/)
#undef LODEN_LANE_OPERATOR

#define LODEN_LANE_FUNCTION(Function)                     \
  using loden::Function;                                  \
  template <typename A, int kLanes>                       \
  auto Function(const Lanes<A, kLanes>& a) {              \
    return a.Map([](A x) { return loden::Function(x); }); \
  }
LODEN_LANE_FUNCTION(Exp)
LODEN_LANE_FUNCTION(Log)
LODEN_LANE_FUNCTION(Sqrt)
#undef LODEN_LANE_FUNCTION

// One column of each row, in a tile whose columns are contiguous.
template <typename T, int kLanes>
struct LaneSlot {
  using Vector = Lanes<T, kLanes>;

  // NOLINTNEXTLINE(misc-unconventional-assign-operator): it gives the value, as a number's does.
  Vector operator=(const Vector& value) const {
    value.Store(data);
    return value;
  }

  T* data;
};

template <typename T, int kLanes, bool kWritten>
struct LaneView {
  using Vector = Lanes<T, kLanes>;

  // A scratch column is both read and written.
  struct Column : Vector, LaneSlot<T, kLanes> {
    using LaneSlot<T, kLanes>::operator=;
  };

  auto operator[](int64_t j) const {
    if constexpr (kWritten) {
      return Column{Vector::Load(data + j * pitch), {data + j * pitch}};
    } else {
      return Vector::Load(data + j * pitch);
    }
  }
  // Another column in each row.
  template <typename Index>
  Vector operator[](const Lanes<Index, kLanes>& columns) const {
    return columns.Map([*this](Index j, Index lane) { return data[j * pitch + lane]; },
                       Lanes<Index, kLanes>::Iota());
  }

  T* data;
  int64_t pitch;
};

template <int kLanes>
class LaneRows : public internal::RowReductions<LaneRows<kLanes>> {
 public:
  explicit LaneRows(int64_t size) : size_(size) {}

  int64_t size() const { return size_; }

  template <typename Body>
  void ForEach(const Body& body) const {
    for (int64_t j = 0; j < size_; ++j) body(j);
  }

  // Rows are never so long here that the blocks' totals lose digits.
  template <template <typename> typename Reducer, typename Term>
  auto Reduce(const Term& term) const {
    constexpr int64_t kBlock = 256;
    const VectorReducer<Reducer<decltype(term(int64_t()).first())>, kLanes> vectors{};
    auto total = vectors.Identity();
    for (int64_t first = 0; first < size_; first += kBlock)
      total = vectors.Combine(
          total, TotalInTurns(vectors, first, std::min(first + kBlock, size_), 1, term));
    return total;
  }

 private:
  int64_t size_;
};

template <typename Functor, typename First, typename... Ops>
struct AcrossRowsLoop {
  static_assert(sizeof(typename First::Type) >= 4, "tiles have room for only 16 lanes");

  void operator()(const Tile& tile) const {
    RunVectorized([&](auto bytes) {
      Rows<decltype(bytes)::value / sizeof(typename First::Type), First, Ops...>(
          functor, tile, std::index_sequence_for<First, Ops...>());
    });
  }

  template <int kLanes, typename... All, size_t... k>
  static void Rows(const Functor f, const Tile& tile, std::index_sequence<k...> /*operands*/) {
    for (int64_t first = 0; first < tile.rows; first += kLanes)
      f(LaneRows<kLanes>(tile.columns), View<kLanes, All>(tile, k, first)...);
  }

  template <int kLanes, typename Op>
  static auto View(const Tile& tile, size_t operand, int64_t first) {
    using T = typename Op::Type;
    T* data = tile.Row<T>(operand, 0);
    if constexpr (Op::kRole == internal::Role::kScratch) {
      return LaneView<T, kLanes, true>{data, kLanes};
    } else {
      return internal::OneIfPerRow<Op>(
          LaneView<T, kLanes, Op::kWritten>{data + first, tile.pitch[operand]});
    }
  }

  Functor functor;
};

}  // namespace loden::cpu
