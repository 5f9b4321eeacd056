#pragma once

// Vectorised loops over a LoD's offsets. With tiny sequences they take as long as the rows do.

#include <cstdint>
#include <span>

namespace loden::cpu {

// The largest step from one offset to the next. It is negative if an offset or a step is.
int64_t LongestStep(std::span<const int64_t> offsets);

// Writes each offset plus `shift`.
void ShiftOffsets(int64_t* to, std::span<const int64_t> offsets, int64_t shift);

// Writes each offset over `divisor`, times `factor`. Returns whether all divided evenly.
bool ScaleOffsets(int64_t* to, std::span<const int64_t> offsets, int64_t divisor, int64_t factor);

}  // namespace loden::cpu
