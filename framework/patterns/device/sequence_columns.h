#pragma once

// For devices: several passes down each column of each sequence, in one launch and while the rows
// are in the cache. The functor is as for MapRows, with a sequence's column as its `row`. It gets
// the result's view and then the inputs', and must take the same passes for every column.
//
// One block takes at most one sequence, so a batch with a very long one needs the other patterns.

#include <algorithm>
#include <bit>
#include <cstdint>

#include "loden/framework/copy.h"
#include "loden/framework/patterns/device/map_rows.h"
#include "loden/framework/patterns/operands.h"

namespace loden::device {

// Whether MapColumns can take that batch.
inline bool SuitsColumns(const Context& ctx, const LoD& lod, int64_t width) {
  RequireSequences(lod);
  return !ctx.place().is_cpu() && width > 0 &&
         lod.max_length() <= int64_t{512} * kBlockThreads / std::min<int64_t>(width, 32);
}

// A short sequence gets part of a warp for each tile of columns, and a long one a block.
struct ColumnTeams {
  ColumnTeams(const Segments& its_sequences, int64_t rows, int64_t its_width)
      : sequences(its_sequences),
        width(its_width),
        spacing(static_cast<int>(std::bit_ceil<uint64_t>(std::clamp<int64_t>(width, 1, 32)))),
        tiles(CeilDiv<int64_t>(width, spacing)) {
    const int64_t mean = rows / std::max<int64_t>(sequences.count, 1);
    lanes =
        static_cast<int>(std::bit_ceil<uint64_t>(std::clamp<int64_t>(mean / 4, 1, 32 / spacing)));
    longest_short = int64_t{lanes} * (rows * width < 16 * kBusyThreads ? 16 : 64);
    if (sequences.max_length <= longest_short) return;
    long_turns = 2 * mean > longest_short ? sequences.count
                                          : std::min(sequences.count, 2048 / tiles.divisor() + 1);
  }

  Segments sequences;
  int64_t width;
  int spacing;  // Columns in a tile.
  Divider tiles;
  int lanes;  // For a short sequence.
  int64_t longest_short;
  int64_t long_turns =
      0;  // The long sequences are dealt in turn to this many blocks for each tile.
};

inline namespace LODEN_BUILD_KIND {

template <typename T, typename Functor, bool... kPerSequence>
struct ColumnPasses {
  LODEN_HOST_DEVICE void operator()(const ColumnTeams& teams, int64_t sequence, int64_t column,
                                    int lane, int lanes) const {
    const int64_t begin = teams.sequences.begin(sequence);
    const Row<int> row(static_cast<int>(teams.sequences.end(sequence) - begin), lane, lanes,
                       teams.spacing);
    [&]<size_t... k>(std::index_sequence<k...>) {
      functor(
          row, RowOutput<T, false>{out + begin * teams.width + column, {teams.width}},
          RowInput<T, false>{inputs[k] + (kPerSequence ? sequence : begin) * teams.width + column,
                             {kPerSequence ? 0 : teams.width}}...);
    }(std::make_index_sequence<sizeof...(kPerSequence)>());
  }

  Functor functor;
  T* out;
  const T* inputs[sizeof...(kPerSequence)];
};

#ifdef __CUDACC__
template <typename Body>
__global__ void __launch_bounds__(kBlockThreads)
    EachSequenceColumn(const __grid_constant__ ColumnTeams teams,
                       const __grid_constant__ Body body) {
  const int64_t long_blocks = teams.long_turns * teams.tiles.divisor();
  const bool takes_long = blockIdx.x < long_blocks;
  const int span = takes_long ? kBlockThreads : teams.spacing * teams.lanes;
  const auto [first, tile] = teams.tiles.Split(
      takes_long ? blockIdx.x
                 : (ThreadNumber() - long_blocks * kBlockThreads) >> (__ffs(span) - 1));
  // A team's threads wait for each other, so those past the width do the last column again.
  const int64_t column =
      Min(tile * teams.spacing + (threadIdx.x & (teams.spacing - 1)), teams.width - 1);
  const int shift = __ffs(teams.spacing) - 1;
  const int64_t step = takes_long ? teams.long_turns : teams.sequences.count;
  for (int64_t sequence = first; sequence < teams.sequences.count; sequence += step) {
    const int64_t length = teams.sequences.end(sequence) - teams.sequences.begin(sequence);
    if (length > 0 && (length > teams.longest_short) == takes_long)
      body(teams, sequence, column, (threadIdx.x & (span - 1)) >> shift, span >> shift);
  }
}
#endif

template <typename Body>
void PassDownColumns(const Launch& launch, const ColumnTeams& teams, const Body& body) {
  const int64_t count = teams.sequences.count;
#ifdef __CUDACC__
  const int64_t threads = teams.long_turns * kBlockThreads + count * teams.spacing * teams.lanes;
  cuda::LaunchKernel(launch, EachSequenceColumn<Body>,
                     BlocksFor(threads * teams.tiles.divisor(), kBlockThreads), kBlockThreads,
                     teams, body);
#else
  RunThreads(launch, count * teams.width, [=](int64_t i) {
    if (teams.sequences.begin(i / teams.width) < teams.sequences.end(i / teams.width))
      body(teams, i / teams.width, i % teams.width, 0, 1);
  });
#endif
}

// The first input has the result's shape. The others have too, or are PerSequence rows of it.
template <typename T, typename Functor, typename... Others>
DenseTensor MapColumns(const Context& ctx, const Functor& functor, const LoD& lod,
                       const DenseTensor& first, const Others&... others) {
  const Shape& shape = first.shape();
  RequireRows(lod, shape);
  const DenseTensor inputs[] = {Contiguous(ctx, first),
                                Contiguous(ctx, *internal::TensorOf<T>(others))...};
  DenseTensor result(ctx, shape, kDataTypeOf<T>);
  Launch launch(ctx);
  ColumnPasses<T, Functor, false,
               internal::Operand<T, Others>::kRole == internal::Role::kPerSequence...>
      passes{functor, launch.Write<T>(result), {}};
  for (size_t i = 0; i <= sizeof...(Others); ++i) passes.inputs[i] = launch.Read<T>(inputs[i]);
  PassDownColumns(launch, {launch.Read(lod), shape[0], shape.Product(1, shape.rank())}, passes);
  return result;
}

}  // namespace LODEN_BUILD_KIND
}  // namespace loden::device
