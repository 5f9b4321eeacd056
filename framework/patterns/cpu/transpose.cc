#include <algorithm>
#include <cstring>
#include <utility>

#include "loden/framework/patterns/cpu/runs.h"
#include "loden/framework/patterns/vectorized.h"

namespace loden::cpu {
namespace {

// A few rounds of interleaving transpose a square of one vector a side.
template <int kSide, typename Word, int... k>
void TransposeSquare(Word* to, int64_t to_pitch, const Word* from, int64_t from_pitch,
                     std::integer_sequence<int, k...> /*lanes*/) {
  using Vector [[gnu::vector_size(kSide * sizeof(Word))]] = Word;
  Vector square[kSide];
  (std::memcpy(&square[k], from + k * from_pitch, sizeof(Vector)), ...);
#pragma GCC unroll 4
  for (int round = 1; round < kSide; round *= 2) {
    Vector mixed[kSide];
#pragma GCC unroll 8
    for (int i = 0; i < kSide / 2; ++i) {
      const Vector a = square[i];
      const Vector b = square[i + kSide / 2];
      mixed[2 * i] = __builtin_shufflevector(a, b, (k / 2 + k % 2 * kSide)...);
      mixed[2 * i + 1] = __builtin_shufflevector(a, b, (kSide / 2 + k / 2 + k % 2 * kSide)...);
    }
    ((square[k] = mixed[k]), ...);
  }
  (std::memcpy(to + k * to_pitch, &square[k], sizeof(Vector)), ...);
}

// In the largest squares that fit. The last in each direction may overlap the one before.
template <int kSide, typename Word>
void TransposeInSquares(Word* to, int64_t to_pitch, const Word* from, int64_t from_pitch,
                        int64_t rows, int64_t columns) {
  if constexpr (kSide > 4) {
    if (std::min(rows, columns) < kSide)
      return TransposeInSquares<kSide / 2>(to, to_pitch, from, from_pitch, rows, columns);
  }
  // Whichever side is the further apart in memory is followed along its lines.
  const bool along_source = from_pitch >= to_pitch;
  const int64_t outer_end = along_source ? columns : rows;
  const int64_t inner_end = along_source ? rows : columns;
  for (int64_t outer = 0; outer < outer_end; outer += kSide) {
    for (int64_t inner = 0; inner < inner_end; inner += kSide) {
      const int64_t row = std::min(along_source ? inner : outer, rows - kSide);
      const int64_t column = std::min(along_source ? outer : inner, columns - kSide);
      const Word* source = from + column * from_pitch + row;
      Word* target = to + row * to_pitch + column;
      if (inner * sizeof(Word) % 64 == 0 && outer + 2 * kSide <= outer_end) {
        for (int i = kSide; i < 2 * kSide; ++i)
          __builtin_prefetch(along_source ? source + i * from_pitch : target + i * to_pitch);
      }
      TransposeSquare<kSide>(target, to_pitch, source, from_pitch,
                             std::make_integer_sequence<int, kSide>());
    }
  }
}

}  // namespace

void TransposeBlock(void* to, int64_t to_pitch, const void* from, int64_t from_pitch, int64_t rows,
                    int64_t columns, int64_t element_bytes) {
  VisitWord(element_bytes, [&]<typename Word>(Word) {
    if constexpr (sizeof(Word) <= 8) {
      RunVectorized([=](auto bytes) {
        // Only AVX-512 interleaves across the halves of a vector in one step.
        constexpr int kBytes = decltype(bytes)::value == 64 ? 64 : 16;
        TransposeInSquares<std::min<int>(16, kBytes / sizeof(Word))>(
            static_cast<Word*>(to), to_pitch, static_cast<const Word*>(from), from_pitch, rows,
            columns);
      });
    }
  });
}

}  // namespace loden::cpu
