#pragma once

// Moves rectangles of elements between layouts and dtypes.

#include <cstddef>
#include <cstdint>

#include "loden/core/data_type.h"

namespace loden::cpu {

struct Panel {
  // Whether each row is contiguous, and whether the rows also lie end to end.
  bool has_runs() const { return column_stride == 1 || columns == 1; }
  bool is_dense() const { return has_runs() && (row_stride == columns || rows == 1); }

  // The same rectangle in other memory, with rows that are `pitch` elements apart.
  Panel In(std::byte* memory, DataType type, int64_t pitch) const {
    return {memory, type, rows, columns, pitch, 1};
  }

  Panel Transposed() const { return {data, dtype, columns, rows, column_stride, row_stride}; }

  friend bool operator==(const Panel&, const Panel&) = default;

  std::byte* data;
  DataType dtype;
  int64_t rows;
  int64_t columns;
  int64_t row_stride;
  int64_t column_stride;
};

// Copies, and converts as Convert does. If the dtypes differ, one of the two has runs, and
// `scratch` has room for the other.
void MovePanel(const Panel& to, const Panel& from, std::byte* scratch);

// Writes panels that have runs past the cache. Only whole lines can go that way, so the end of one
// that stops inside a line waits for the next.
class PanelStreamer {
 public:
  void Write(const Panel& to, const Panel& from);
  // Before anyone reads them.
  void Finish();

 private:
  static constexpr int64_t kLine = 64;

  void Append(std::byte* to, const std::byte* from, int64_t bytes);
  void Flush();

  std::byte* next_ = nullptr;  // The waiting bytes end here.
  int64_t waiting_ = 0;
  alignas(kLine) std::byte line_[kLine];
};

}  // namespace loden::cpu
