#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include "loden/framework/patterns/cpu/tiles.h"
#include "loden/framework/patterns/map_results.h"
#include "loden/framework/patterns/vectorized.h"

namespace loden::cpu {

// A functor's only loop.
template <typename Functor, typename Outs, typename Ins>
struct MapLoop;

template <typename Functor, typename... Outs, typename... Ins>
struct MapLoop<Functor, TypeList<Outs...>, TypeList<Ins...>> {
  void operator()(const Tile& tile) const {
    RunVectorized([&](auto /*bytes*/) {
      Rows(tile, std::index_sequence_for<Outs...>(), std::index_sequence_for<Ins...>());
    });
  }

  template <size_t... kOut, size_t... kIn>
  void Rows(const Tile& tile, std::index_sequence<kOut...> /*outputs*/,
            std::index_sequence<kIn...> /*inputs*/) const {
    for (int64_t row = 0; row < tile.rows; ++row) {
      Row(functor, tile.columns, tile.Row<Outs>(kOut, row)...,
          tile.Row<const Ins>(sizeof...(Outs) + kIn, row)...);
    }
  }

  // It takes copies, which the stores cannot alias.
  static void Row(const Functor f, const int64_t count, Outs* const... outs,
                  const Ins* const... ins) {
    if constexpr (sizeof...(Outs) == 1 && (std::is_same_v<Outs, BFloat16> && ...) &&
                  (std::is_same_v<Ins, BFloat16> && ...)) {
      LODEN_INDEPENDENT_ITERATIONS
      for (int64_t j = 0; j < count / 2; ++j) Pair(f, j, outs..., ins...);
      if (count % 2 != 0) Element(f, count - 1, outs..., ins...);
    } else {
      LODEN_INDEPENDENT_ITERATIONS
      for (int64_t j = 0; j < count; ++j) Element(f, j, outs..., ins...);
    }
  }

  // Two bfloat16s share a 32-bit lane, and so widen and narrow with no shuffle.
  static void Pair(const Functor& f, int64_t j, BFloat16* out, const Ins*... ins) {
    using Word [[gnu::aligned(2), gnu::may_alias]] = uint32_t;
    const auto half = [&](int shift) {
      float result = 0;
      internal::StoreResults(
          f(BitCast<float>(reinterpret_cast<const Word*>(ins)[j] << shift & 0xffff0000)...), 0,
          &result);
      return BFloat16::Rounded(result);
    };
    reinterpret_cast<Word*>(out)[j] = half(16) >> 16 | (half(0) & 0xffff0000);
  }

  // Apart, since GCC gives each lane its own copy, in memory, of a tuple that the loop declares.
  static void Element(const Functor& f, int64_t j, Outs*... outs, const Ins*... ins) {
    internal::StoreResults(f(Load<ComputeType<Ins>>(ins, j)...), j, outs...);
  }

  Functor functor;
};

// Runs `loop` over all of `shape`, on the Context's threads.
void RunMap(const Context& ctx, const Shape& shape, std::span<const internal::Use> uses,
            const LoD* lod, TileLoop loop);

// Converts the second tensor into the first.
void RunCopy(const Context& ctx, std::span<const internal::Use, 2> uses);

}  // namespace loden::cpu
