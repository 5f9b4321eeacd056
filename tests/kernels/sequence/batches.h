#pragma once

// The ragged batches that kernels get wrong, and what plain references need to walk them.

#include <cstdint>
#include <iosfwd>
#include <vector>

#include "loden/framework/lod_tensor.h"
#include "loden/tests/kit/kit.h"

namespace loden::test {

struct Batch {
  // Random values in [low, high), with this many rows.
  DenseTensor Dense(const Context& ctx, int64_t rows, uint64_t seed, double low = -2,
                    double high = 2) const;
  LoDTensor Ragged(const Context& ctx, uint64_t seed) const {
    return {Dense(ctx, lod.row_count(), seed), lod};
  }
  DenseTensor RowEach(const Context& ctx, uint64_t seed) const {
    return Dense(ctx, lod.sequence_count(), seed);
  }
  // One for each row.
  LoDTensor Ids(const Context& ctx, int64_t height) const;

  LoD lod;
  Shape row;
  DataType dtype = DataType::kFloat32;
  Layout layout = Layout::kContiguous;
};
std::ostream& operator<<(std::ostream& out, const Batch& batch);

// Every float type, layout, depth and kind of width; empty sequences and batches; and large ones
// whose lengths are tiny, log-normal, or one huge among tiny.
std::vector<Batch> AwkwardBatches();
// Its results are written past the cache.
Batch StreamedBatch();
// Small, of float64, and with empty sequences.
std::vector<Batch> GradientBatches();

// One column of one sequence.
struct Column {
  int64_t operator[](int64_t position) const { return first + position * width; }
  Doubles Of(const Array& rows) const;

  int64_t cell;   // Its index in a tensor that has a row for each sequence.
  int64_t first;  // Of its first element.
  int64_t length;
  int64_t width;
};
std::vector<Column> ColumnsOf(const LoD& lod, const Shape& rows);

Array ZerosWithRows(const Shape& shape, int64_t rows);

// MatchesReferenceOn, and that one thread and three give the same bits.
testing::AssertionResult Agrees(const Context& ctx, const Subject& subject,
                                const Formula& reference, const Values& inputs);

}  // namespace loden::test
