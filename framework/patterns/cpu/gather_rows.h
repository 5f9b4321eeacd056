#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "loden/framework/patterns/cpu/runs.h"
#include "loden/framework/patterns/cpu/tasks.h"
#include "loden/framework/patterns/rows.h"

namespace loden::cpu {

template <typename T, typename Pick>
void GatherElements(const RowReader<T> rows, const Pick pick, const T fill, int64_t first,
                    int64_t last, T* out) {
  if (first < 0) __builtin_unreachable();  // So that EachRow needs no test for `fill`.
  const auto gather = [&](const auto& element) {
#pragma GCC unroll 4
    for (int64_t i = first; i < last; ++i) {
      const int64_t row = pick(i);
      out[i] = __builtin_expect(row < 0, 0) ? fill : element(row);
    }
  };
  if (rows.stride != 1 || rows.zeros != nullptr)
    return gather([&](int64_t row) { return *rows.Row(row); });
  if (rows.ids == nullptr) return gather([&](int64_t row) { return rows.data[row]; });
  gather([&](int64_t row) { return rows.data[rows.ids[row]]; });
}

// Finds a batch of rows and then copies them, so that the copy can look ahead.
template <typename T, typename Pick>
void GatherWideRows(const RowReader<T> rows, const Pick pick, const T fill, int64_t first,
                    int64_t last, T* out, RowCopy mode) {
  constexpr int64_t kBatch = 256;
  std::array<const std::byte*, kBatch> sources;
  std::unique_ptr<T[]> filled;
  for (; first < last; first += kBatch) {
    const int64_t count = std::min(kBatch, last - first);
    for (int64_t i = 0; i < count; ++i) {
      const int64_t row = pick(first + i);
      if (row < 0 && filled == nullptr) [[unlikely]] {
        filled = std::make_unique<T[]>(rows.width);
        std::fill_n(filled.get(), rows.width, fill);
      }
      sources[i] = reinterpret_cast<const std::byte*>(row < 0 ? filled.get() : rows.Row(row));
    }
    CopyRows(reinterpret_cast<std::byte*>(out + first * rows.width), sources.data(), count,
             rows.width * sizeof(T), mode);
  }
  if (mode == RowCopy::kStreaming) FinishStreaming();
}

template <typename T, typename Pick>
void GatherRows(const Context& ctx, const RowReader<T>& rows, int64_t count, const Pick& pick,
                T fill, T* out) {
  const int64_t row_bytes = rows.width * sizeof(T);
  const RowCopy mode = ChooseRowCopy(rows.height * row_bytes, count * row_bytes);
  RunRanges(ctx, count, rows.width == 1 ? 4 : rows.width * 3 / 4 + 8,
            [&](int64_t first, int64_t last) {
              if (rows.width == 1) return GatherElements(rows, pick, fill, first, last, out);
              GatherWideRows(rows, pick, fill, first, last, out, mode);
            });
}

}  // namespace loden::cpu
