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

template <typename To, typename From>
void ConvertTyped(To* to, const From* from, int64_t count) {
  if constexpr (std::is_same_v<To, From>) {
    std::copy_n(from, count, to);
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

// In squares of one baseline vector a side, which a few rounds of interleaving transpose.
template <typename Word>
void TransposeWords(void* to_bytes, int64_t to_pitch, const void* from_bytes, int64_t from_pitch,
                    int64_t rows, int64_t columns) {
  constexpr int kSide = 16 / sizeof(Word);
  using Vector [[gnu::vector_size(16), gnu::aligned(1), gnu::may_alias]] = Word;
  auto* to = static_cast<Word*>(to_bytes);
  const auto* from = static_cast<const Word*>(from_bytes);
  const auto interleave = []<int kHalf, int... k>(Vector a, Vector b,
                                                  std::integer_sequence<int, k...>) {
    return __builtin_shufflevector(a, b, (kHalf * kSide / 2 + k / 2 + k % 2 * kSide)...);
  };
  const int64_t whole_rows = rows - rows % kSide;
  const int64_t whole_columns = columns - columns % kSide;
  for (int64_t column = 0; column < whole_columns; column += kSide) {
    for (int64_t row = 0; row < whole_rows; row += kSide) {
      Vector square[kSide];
      for (int i = 0; i < kSide; ++i) {
        const Word* source = from + (column + i) * from_pitch + row;
        if (row % (4 * kSide) == 0) __builtin_prefetch(source + 16 * from_pitch);
        square[i] = *reinterpret_cast<const Vector*>(source);
      }
      for (int round = 1; round < kSide; round *= 2) {
        Vector mixed[kSide];
        for (int i = 0; i < kSide / 2; ++i) {
          constexpr auto kLanes = std::make_integer_sequence<int, kSide>();
          mixed[2 * i] =
              interleave.template operator()<0>(square[i], square[i + kSide / 2], kLanes);
          mixed[2 * i + 1] =
              interleave.template operator()<1>(square[i], square[i + kSide / 2], kLanes);
        }
        for (int i = 0; i < kSide; ++i) square[i] = mixed[i];
      }
      for (int i = 0; i < kSide; ++i)
        *reinterpret_cast<Vector*>(to + (row + i) * to_pitch + column) = square[i];
    }
  }
  for (int64_t row = whole_columns == columns ? whole_rows : 0; row < rows; ++row) {
    const int64_t done = row < whole_rows ? whole_columns : 0;
    CopyWords<Word>(to + row * to_pitch + done, 1, from + done * from_pitch + row, from_pitch,
                    columns - done);
  }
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

void TransposeBlock(void* to, int64_t to_pitch, const void* from, int64_t from_pitch, int64_t rows,
                    int64_t columns, int64_t element_bytes) {
  VisitWord(element_bytes, [&]<typename Word>(Word) {
    if constexpr (sizeof(Word) <= 8)
      TransposeWords<Word>(to, to_pitch, from, from_pitch, rows, columns);
  });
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
