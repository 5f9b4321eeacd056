#include "loden/framework/patterns/cpu/sequence_cursor.h"

#include <algorithm>

#include "loden/framework/patterns/cpu/runs.h"
#include "loden/framework/patterns/vectorized.h"

namespace loden::cpu {
namespace {

template <typename Word>
void GatherWords(const Panel& to, const Panel& from, const int64_t* rows) {
  using Aliasing [[gnu::may_alias]] = Word;
  auto* __restrict target = reinterpret_cast<Aliasing*>(to.data);
  const auto* __restrict source = reinterpret_cast<const Aliasing*>(from.data);
  const int64_t count = to.rows;
  const int64_t to_pitch = to.row_stride;
  const int64_t from_pitch = from.row_stride;
  for (int64_t column = 0; column < to.columns; ++column, ++target, source += from.column_stride) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; ++i) target[i * to_pitch] = source[rows[i] * from_pitch];
  }
}

}  // namespace

void SequenceCursor::Seek(int64_t first_row, int64_t rows) {
  if (first_row == first_row_) return;
  first_ =
      first_row_ >= 0 && first_row == first_row_ + rows_ ? last_ : segments_.Holding(first_row);
  while (segments_.end(first_) <= first_row) ++first_;
  first_row_ = first_row;
  rows_ = rows;
  RunVectorized([&, offsets = segments_.offsets + first_ + 1, out = sequence_of_](auto /*bytes*/) {
    int64_t sequence = 0;
    for (int64_t row = 0;; ++sequence) {
      const int64_t end = std::min(offsets[sequence] - first_row, rows);
      do {
        std::fill_n(out + row, kOvershoot, sequence);
      } while ((row += kOvershoot) < end);
      if (end == rows) break;
      row = end;
    }
    last_ = first_ + sequence;
  });
}

Panel SequenceCursor::Positions(int64_t columns) const {
  int64_t* positions = spare();
  const int64_t* begins = segments_.offsets + first_;
  for (int64_t i = 0, rows = rows_, first_row = first_row_; i < rows; ++i)
    positions[i] = first_row + i - begins[sequence_of_[i]];
  return {reinterpret_cast<std::byte*>(positions), DataType::kInt64, rows_, columns, 1, 0};
}

void SequenceCursor::Expand(const Panel& to, const Panel& from, std::byte* scratch) const {
  const int64_t size = SizeOf(from.dtype);
  const bool in_one_step = to.dtype == from.dtype && to.is_dense();
  const Panel packed = in_one_step ? to : to.In(scratch, from.dtype, to.columns);
  if (to.columns > 2 && from.has_runs()) {
    const auto** rows = reinterpret_cast<const std::byte**>(spare());
    for (int64_t i = 0, count = rows_, pitch = from.row_stride * size; i < count; ++i)
      rows[i] = from.data + sequence_of_[i] * pitch;
    CopyRows(packed.data, rows, rows_, to.columns * size, RowCopy::kPlain);
  } else {
    VisitWord(size, [&]<typename Word>(Word) { GatherWords<Word>(packed, from, sequence_of_); });
  }
  if (!in_one_step) MovePanel(to, packed, packed.data + to.rows * to.columns * size);
}

}  // namespace loden::cpu
