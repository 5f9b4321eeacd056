#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "loden/framework/patterns/device/move_rows.h"
#include "loden/framework/patterns/rows.h"

namespace loden::device {

// Picks a row as bytes, so that one kernel serves every dtype.
template <typename Pick>
struct PickedRow {
  struct Cursor {};

  LODEN_HOST_DEVICE const std::byte* operator()(int64_t i, Cursor& /*cursor*/) const {
    const int64_t row = pick(i);
    if (row < 0) return nullptr;
    const std::byte* found = rows.Find(row);
    return found == nullptr ? rows.zeros : found;
  }

  RowReader<std::byte> rows;
  Pick pick;
};

struct ClearThread {
  LODEN_HOST_DEVICE void operator()(int64_t i) const { bytes[i] = 0; }

  uint8_t* bytes;
};

inline namespace LODEN_BUILD_KIND {

template <typename T, typename Pick>
void GatherRows(Launch& launch, const RowReader<T>& rows, int64_t count, const Pick& pick, T fill,
                T* out) {
  constexpr int64_t kSize = sizeof(T);
  std::array<T, sizeof(WidestWord) / kSize> fills;
  fills.fill(fill);
  const auto pattern = std::bit_cast<WidestWord>(fills);
  RowReader<std::byte> bytes{reinterpret_cast<const std::byte*>(rows.data),
                             rows.count,
                             rows.height,
                             rows.width * kSize,
                             rows.stride * kSize,
                             rows.ids,
                             rows.padding_id};
  // A padding id or a bad one gives zeros, for which the fill often serves.
  if (rows.ids != nullptr && (pattern.low | pattern.high) != 0) {
    auto* zeros = launch.Scratch<uint8_t>({bytes.width});
    RunThreads(launch, bytes.width, ClearThread{zeros});
    bytes.zeros = reinterpret_cast<const std::byte*>(zeros);
  }
  const uintptr_t bits = reinterpret_cast<uintptr_t>(rows.data) | reinterpret_cast<uintptr_t>(out) |
                         bytes.width | bytes.stride | sizeof(WidestWord);
  MoveRows(launch,
           {reinterpret_cast<std::byte*>(out), count, bytes.width,
            static_cast<int64_t>(bits & -bits), pattern},
           PickedRow<Pick>{bytes, pick});
}

}  // namespace LODEN_BUILD_KIND
}  // namespace loden::device
