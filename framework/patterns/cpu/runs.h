#pragma once

// Moves and converts runs of elements, with the best instruction set. No two ranges overlap.

#include <cstddef>
#include <cstdint>

#include "loden/core/data_type.h"
#include "loden/framework/patterns/convert.h"

namespace loden::cpu {

// As Convert does.
void ConvertRun(void* to, DataType to_type, const void* from, DataType from_type, int64_t count);

// Adds each term to its total, and sets it to zero.
void AddAndClear(double* totals, void* terms, DataType dtype, int64_t count);

// Strides count elements.
void CopyStrided(void* to, int64_t to_stride, const void* from, int64_t from_stride, int64_t count,
                 int64_t element_bytes);

// Sets to[row * to_pitch + column] to from[column * from_pitch + row], for elements of up to 8
// bytes and at least 4 rows and columns.
void TransposeBlock(void* to, int64_t to_pitch, const void* from, int64_t from_pitch, int64_t rows,
                    int64_t columns, int64_t element_bytes);

// Whether an output is so large that writing it through the cache would only cost reads.
bool BypassesCache(int64_t bytes);
// Writes past the cache. The thread calls FinishStreaming before anyone reads the bytes.
void StreamBytes(std::byte* to, const std::byte* from, int64_t bytes);
void FinishStreaming();

enum class RowCopy : uint8_t {
  kPlain,
  kPrefetching,  // For a source that is not in the nearest caches.
  kStreaming,    // That, and it writes as StreamBytes does.
};
RowCopy ChooseRowCopy(int64_t source_bytes, int64_t output_bytes);

// Puts `count` rows end to end.
void CopyRows(std::byte* to, const std::byte* const* rows, int64_t count, int64_t row_bytes,
              RowCopy mode);

}  // namespace loden::cpu
