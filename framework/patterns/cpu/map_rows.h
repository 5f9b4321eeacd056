#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "loden/core/arithmetic.h"
#include "loden/framework/patterns/cpu/reduce_loops.h"
#include "loden/framework/patterns/cpu/tiles.h"
#include "loden/framework/patterns/row_views.h"
#include "loden/framework/patterns/vectorized.h"

namespace loden::cpu {

template <int kVectorBytes>
class Row : public internal::RowReductions<Row<kVectorBytes>> {
 public:
  explicit Row(int64_t size) : size_(size) {}

  int64_t size() const { return size_; }

  template <typename Body>
  void ForEach(const Body& body) const {
    Loop(size_, body);
  }

  template <template <typename> typename Reducer, typename Term>
  auto Reduce(const Term& term) const {
    using A = decltype(term(int64_t()));
    const Reducer<A> reducer;
    const internal::ForBlocks<Reducer, A> wide;
    constexpr int64_t kBlock = 32 * kVectorBytes;
    auto total = wide.Identity();
    int64_t first = 0;
    do {
      total = wide.Combine(total, Block(reducer, term, first, std::min(first + kBlock, size_)));
    } while ((first += kBlock) < size_);
    return static_cast<A>(wide.Finish(total, size_));
  }

 private:
  // These take copies, which the stores cannot alias.
  template <typename Body>
  static void Loop(int64_t count, const Body body) {
    LODEN_INDEPENDENT_ITERATIONS
    for (int64_t j = 0; j < count; ++j) body(j);
  }

  template <typename Reducer, typename Term>
  static auto Block(const Reducer& reducer, const Term term, int64_t first, int64_t last) {
    constexpr int kLanes = kVectorBytes / sizeof(typename Reducer::Accumulator);
    const VectorReducer<Reducer, kLanes> vectors{reducer};
    using Vector = typename decltype(vectors)::Vector;
    Vector a = vectors.Identity();
    if (last - first >= 4 * kLanes) {
      const int64_t whole = RoundDown<int64_t>(last, kLanes);
      a = TotalInTurns(vectors, std::exchange(first, whole), whole, kLanes, [&](int64_t at) {
        return Vector::Of([&](int64_t lane) { return term(at + lane); });
      });
    }
    for (; first < last; first += kLanes) {
      a = vectors.Combine(a, Vector::OfFirst(
                                 last - first, [&](int64_t lane) { return term(first + lane); },
                                 reducer.Identity()));
    }
    return a.Fold(vectors.combine());
  }

  int64_t size_;
};

// A row-wise functor's only loop.
template <typename Functor, typename... Ops>
struct RowLoop {
  void operator()(const Tile& tile) const {
    RunVectorized([&](auto bytes) {
      Rows(functor, tile, Row<decltype(bytes)::value>(tile.columns),
           std::index_sequence_for<Ops...>());
    });
  }

  template <size_t... k>
  static void Rows(const Functor f, const Tile& tile, auto row,
                   std::index_sequence<k...> /*operands*/) {
    for (int64_t index = 0; index < tile.rows; ++index)
      f(row, View<Ops>(tile.Row<typename Ops::Type>(k, index))...);
  }

  template <typename Op, typename T>
  static auto View(T* data) {
    if constexpr (Op::kRole == internal::Role::kPerRow && Op::kWritten) {
      return internal::Slot<T>{data};
    } else if constexpr (Op::kRole == internal::Role::kScratch || Op::kWritten) {
      return data;
    } else {
      return internal::OneIfPerRow<Op>(static_cast<const T*>(data));
    }
  }

  Functor functor;
};

}  // namespace loden::cpu
