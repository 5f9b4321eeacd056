#pragma once

#include <cstddef>
#include <cstdint>

#include "loden/framework/patterns/cpu/runs.h"

namespace loden::cpu {

// The loops that need instructions which a compiler does not find by itself, written on Highway.
// runs.h says what they do.
struct ExplicitVectors {
  // For ActiveIsa().
  static const ExplicitVectors& Best();

  // These convert whole vectors only, and return how many elements that was.
  int64_t (*widen_float16)(float* to, const uint16_t* from, int64_t count);
  int64_t (*narrow_float16)(uint16_t* to, const float* from, int64_t count);

  void (*stream_bytes)(std::byte* to, const std::byte* from, int64_t bytes);
  void (*finish_streaming)();
  void (*copy_rows)(std::byte* to, const std::byte* const* rows, int64_t count, int64_t row_bytes,
                    RowCopy mode);
};

}  // namespace loden::cpu
