#pragma once

// What the kernels that rearrange rows share.

#include <cstdint>

#include "loden/framework/creation.h"
#include "loden/framework/lod_levels.h"
#include "loden/framework/operators/registration.h"
#include "loden/framework/patterns/copy_runs.h"
#include "loden/kernels/sequence/shapes.h"

namespace loden::rearranging {

using Table = MixedVector<int64_t>;

inline void RequireRows(const DenseTensor& tensor, int64_t rows, const char* name) {
  LODEN_REQUIRE(tensor.rank() > 0 && tensor.shape()[0] == rows, kInvalidArgument, "'", name,
                "' must have ", rows, " rows, not shape ", tensor.shape());
}

// The finest ones.
inline Segments ReadSequences(Launch& launch, const LoD& lod) {
  RequireSequences(lod);
  return launch.Read(lod);
}

// The shape of rows like the tensor's, along one axis or two.
inline Shape ShapeOfRows(const DenseTensor& tensor, int64_t rows) {
  return WithRows(tensor.shape(), rows);
}
inline Shape ShapeOfRows(const DenseTensor& tensor, int64_t outer, int64_t inner) {
  return ShapeOfRows(tensor, inner).dims().With(0, outer);
}

// With its first two axes as one.
inline DenseTensor JoinLeadingAxes(const Context& ctx, const DenseTensor& tensor) {
  Dims extents = tensor.shape().dims().Without(0);
  extents[0] *= tensor.shape()[0];
  return Contiguous(ctx, tensor).Reshape(extents);
}

// `entry(i)` for each i in [0, count), in order.
template <typename Entry>
Table Tabulate(int64_t count, const Entry& entry) {
  Table table;
  const WriteSpan<int64_t> entries = table.HostOverwrite(count);
  for (int64_t i = 0; i < count; ++i) entries[i] = entry(i);
  return table;
}

struct FromListedRow {
  LODEN_HOST_DEVICE RowRun operator()(int64_t i) const { return {firsts[i]}; }

  const int64_t* firsts;
};

inline namespace LODEN_BUILD_KIND {

// Run i, of those that `offsets` mark out, is the rows from `firsts[i]` on.
inline DenseTensor CopyListedRuns(const Context& ctx, const DenseTensor& source,
                                  const Table& offsets, const Table& firsts) {
  Launch launch(ctx);
  const Segments runs{launch.Read(offsets), std::ssize(firsts), offsets.back()};
  return CopyRuns(launch, source, runs, ShapeOfRows(source, offsets.back()),
                  FromListedRow{launch.Read(firsts)});
}

}  // namespace LODEN_BUILD_KIND
}  // namespace loden::rearranging
