#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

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
    Loop(0, size_, body);
  }

  // The terms go through a buffer: a plain loop is the one that GCC vectorises whatever is in it.
  template <typename Reducer, typename WideReducer, typename Term>
  auto Reduce(const Reducer& reducer, const WideReducer& wide, const Term& term) const {
    using A = typename Reducer::Accumulator;
    constexpr int kLanes = kVectorBytes / sizeof(A);
    constexpr int64_t kBlock = 1024;
    alignas(kVectorBytes) A terms[kBlock + kLanes];
    auto total = wide.Identity();
    for (int64_t first = 0; first < size_; first += kBlock) {
      const int64_t count = std::min(kBlock, size_ - first);
      Loop(first, count, [&terms, first, term](int64_t j) { terms[j - first] = term(j); });
      total = wide.Combine(total, ReducePadded<kLanes>(reducer, terms, count));
    }
    return wide.Finish(total, size_);
  }

 private:
  // It takes a copy, which the stores cannot alias.
  template <typename Body>
  static void Loop(int64_t first, int64_t count, const Body body) {
    LODEN_INDEPENDENT_ITERATIONS
    for (int64_t j = 0; j < count; ++j) body(first + j);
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
