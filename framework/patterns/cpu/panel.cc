#include "loden/framework/patterns/cpu/panel.h"

#include <algorithm>
#include <cstring>

#include "loden/framework/patterns/cpu/runs.h"

namespace loden::cpu {
namespace {

// A call for each row would cost more than rows this narrow do.
constexpr int64_t kNarrow = 12;

// Calls `move(to, from, count)` for each row, or once if they all lie end to end.
template <typename Move>
void ForEachRow(const Panel& to, const Panel& from, const Move& move) {
  if (to.is_dense() && from.is_dense()) return move(to.data, from.data, to.rows * to.columns);
  const int64_t to_pitch = to.row_stride * SizeOf(to.dtype);
  const int64_t from_pitch = from.row_stride * SizeOf(from.dtype);
  for (int64_t row = 0; row < to.rows; ++row)
    move(to.data + row * to_pitch, from.data + row * from_pitch, to.columns);
}

void CopyPanel(const Panel& to, const Panel& from) {
  const int64_t size = SizeOf(to.dtype);
  if (to.has_runs() && from.has_runs() &&
      (to.columns >= kNarrow || (to.is_dense() && from.is_dense()))) {
    return ForEachRow(to, from, [&](std::byte* target, const std::byte* source, int64_t count) {
      std::memcpy(target, source, count * size);
    });
  }
  if (size <= 8 && std::min(to.rows, to.columns) >= 4) {
    if (to.column_stride == 1 && from.row_stride == 1 && from.column_stride > 1)
      return TransposeBlock(to.data, to.row_stride, from.data, from.column_stride, to.rows,
                            to.columns, size);
    if (to.row_stride == 1 && from.column_stride == 1 && from.row_stride > 1)
      return CopyPanel(to.Transposed(), from.Transposed());
  }
  if (to.columns < std::min(kNarrow, to.rows)) return CopyPanel(to.Transposed(), from.Transposed());
  ForEachRow(to, from, [&](std::byte* target, const std::byte* source, int64_t count) {
    CopyStrided(target, to.column_stride, source, from.column_stride, count, size);
  });
}

}  // namespace

void MovePanel(const Panel& to, const Panel& from, std::byte* scratch) {
  if (to.dtype == from.dtype) return CopyPanel(to, from);
  const auto converts_well = [](const Panel& panel) {
    return panel.is_dense() || (panel.has_runs() && panel.columns >= kNarrow);
  };
  const auto convert = [](const Panel& target, const Panel& source) {
    ForEachRow(target, source, [&](std::byte* output, const std::byte* input, int64_t count) {
      ConvertRun(output, target.dtype, input, source.dtype, count);
    });
  };
  if (!from.has_runs() || (to.has_runs() && !converts_well(from))) {
    const Panel packed = from.In(scratch, from.dtype, from.columns);
    CopyPanel(packed, from);
    convert(to, packed);
  } else if (!converts_well(to)) {
    const Panel packed = to.In(scratch, to.dtype, to.columns);
    convert(packed, from);
    CopyPanel(to, packed);
  } else {
    convert(to, from);
  }
}

void PanelStreamer::Write(const Panel& to, const Panel& from) {
  ForEachRow(to, from, [&](std::byte* target, const std::byte* source, int64_t count) {
    Append(target, source, count * SizeOf(to.dtype));
  });
}

void PanelStreamer::Append(std::byte* to, const std::byte* from, int64_t bytes) {
  if (to != next_ || bytes < 2 * kLine) Flush();
  next_ = to + bytes;
  if (bytes < 2 * kLine) return StreamBytes(to, from, bytes);
  int64_t done = 0;
  if (waiting_ > 0) {
    done = kLine - waiting_;
    std::memcpy(line_ + waiting_, from, done);
    StreamBytes(to - waiting_, line_, kLine);
  }
  waiting_ = static_cast<int64_t>(reinterpret_cast<uintptr_t>(next_) % kLine);
  StreamBytes(to + done, from + done, bytes - done - waiting_);
  if (waiting_ > 0) std::memcpy(line_, from + bytes - waiting_, waiting_);
}

void PanelStreamer::Flush() {
  if (waiting_ > 0) std::memcpy(next_ - waiting_, line_, waiting_);
  waiting_ = 0;
}

void PanelStreamer::Finish() {
  if (next_ == nullptr) return;
  Flush();
  FinishStreaming();
}

}  // namespace loden::cpu
