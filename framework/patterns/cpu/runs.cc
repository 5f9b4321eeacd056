#include "loden/framework/patterns/cpu/runs.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "loden/framework/patterns/convert.h"
#include "loden/framework/patterns/cpu/explicit_vectors.h"
#include "loden/framework/patterns/vectorized.h"

namespace loden::cpu {
namespace {

template <typename To, typename From>
void ConvertLoop(To* to, const From* from, int64_t count) {
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) Store(to, i, Load<ComputeType<To>>(from, i));
}

// Between a tensor of bfloat16 and a buffer, whose turns put the processor off its own prefetching.
template <typename To, typename From>
void ConvertAhead(To* to, const From* from, int64_t count) {
  constexpr int64_t kStep = 64;
  constexpr int64_t kAhead = 1024;
  int64_t done = 0;
  for (; done + kStep <= count; done += kStep) {
    for (const int64_t at : {done + kAhead, done + kAhead + kStep / 2})
      HalfType<To> ? __builtin_prefetch(to + at, 1) : __builtin_prefetch(from + at);
    ConvertLoop(to + done, from + done, kStep);
  }
  ConvertLoop(to + done, from + done, count - done);
}

template <typename To, typename From>
void ConvertTyped(To* to, const From* from, int64_t count) {
  if constexpr (std::is_same_v<To, From>) {
    std::copy_n(from, count, to);
  } else if constexpr ((std::is_same_v<To, float> && std::is_same_v<From, BFloat16>) ||
                       (std::is_same_v<To, BFloat16> && std::is_same_v<From, float>)) {
    RunVectorized([=](auto /*bytes*/) { ConvertAhead(to, from, count); });
  } else if constexpr (std::is_same_v<To, float> && std::is_same_v<From, Float16>) {
    const int64_t done = ExplicitVectors::Best().widen_float16(to, &from->bits, count);
    ConvertLoop(to + done, from + done, count - done);
  } else if constexpr (std::is_same_v<To, Float16> && std::is_same_v<From, float>) {
    const int64_t done = ExplicitVectors::Best().narrow_float16(&to->bits, from, count);
    ConvertLoop(to + done, from + done, count - done);
  } else if constexpr (std::is_same_v<ComputeType<To>, float> ||
                       std::is_same_v<ComputeType<From>, float>) {
    RunVectorized([=](auto /*bytes*/) { ConvertLoop(to, from, count); });
  } else {
    ConvertLoop(to, from, count);  // Bound by memory already with the baseline's vectors.
  }
}

template <typename Word>
void CopyLoop(void* __restrict to, int64_t to_stride, const void* __restrict from,
              int64_t from_stride, int64_t count) {
  using Aliasing [[gnu::may_alias]] = Word;
  LODEN_INDEPENDENT_ITERATIONS
  for (int64_t i = 0; i < count; ++i)
    static_cast<Aliasing*>(to)[i * to_stride] = static_cast<const Aliasing*>(from)[i * from_stride];
}

template <typename Word>
void CopyWords(void* to, int64_t to_stride, const void* from, int64_t from_stride, int64_t count) {
  const auto copy = [=](int64_t to_step, int64_t from_step) {
    CopyLoop<Word>(to, to_step, from, from_step, count);
  };
  // Strides that the compiler knows become shuffles.
  if (to_stride == 1 && from_stride == 0) return RunVectorized([=](auto /*bytes*/) { copy(1, 0); });
  if (to_stride == 1 && from_stride == 2) return RunVectorized([=](auto /*bytes*/) { copy(1, 2); });
  if (to_stride == 1) return copy(1, from_stride);
  copy(to_stride, from_stride);
}

}  // namespace

void ConvertRun(void* to, DataType to_type, const void* from, DataType from_type, int64_t count) {
  VisitDataType(to_type, [&]<typename To>(TypeTag<To>) {
    VisitDataType(from_type, [&]<typename From>(TypeTag<From>) {
      ConvertTyped(static_cast<To*>(to), static_cast<const From*>(from), count);
    });
  });
}

void AddAndClear(double* totals, void* terms, DataType dtype, int64_t count) {
  VisitDataType(dtype, [&]<typename T>(TypeTag<T>) {
    if constexpr (std::is_arithmetic_v<T>) {
      auto* from = static_cast<T*>(terms);
#pragma omp simd
      for (int64_t i = 0; i < count; ++i) totals[i] += Convert<double>(std::exchange(from[i], T()));
    }
  });
}

void CopyStrided(void* to, int64_t to_stride, const void* from, int64_t from_stride, int64_t count,
                 int64_t element_bytes) {
  VisitWord(element_bytes,
            [&]<typename Word>(Word) { CopyWords<Word>(to, to_stride, from, from_stride, count); });
}

bool BypassesCache(int64_t bytes) {
  static const int64_t kLastLevel =
      std::clamp<int64_t>(sysconf(_SC_LEVEL3_CACHE_SIZE), 8 << 20, 32 << 20);
  return bytes > kLastLevel / 2;
}

void StreamBytes(std::byte* to, const std::byte* from, int64_t bytes) {
  ExplicitVectors::Best().stream_bytes(to, from, bytes);
}

void FinishStreaming() { ExplicitVectors::Best().finish_streaming(); }

RowCopy ChooseRowCopy(int64_t source_bytes, int64_t output_bytes) {
  constexpr int64_t kNearBytes = 1 << 20;
  if (BypassesCache(output_bytes)) return RowCopy::kStreaming;
  return source_bytes + output_bytes > kNearBytes && output_bytes > kNearBytes / 2
             ? RowCopy::kPrefetching
             : RowCopy::kPlain;
}

void CopyRows(std::byte* to, const std::byte* const* rows, int64_t count, int64_t row_bytes,
              RowCopy mode) {
  ExplicitVectors::Best().copy_rows(to, rows, count, row_bytes, mode);
}

}  // namespace loden::cpu
