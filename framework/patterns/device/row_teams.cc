#include "loden/framework/patterns/device/row_teams.h"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "loden/framework/patterns/device/threads.h"

namespace loden::device {
namespace {

using internal::Plan;
using internal::Role;

constexpr int kWarp = 32;
constexpr size_t kFewSharedBytes = 36 << 10;
constexpr size_t kMostSharedBytes = 64 << 10;

int ShiftAbove(int64_t count, int64_t most) {
  return std::bit_width<uint64_t>(std::clamp<int64_t>(count, 1, most) - 1);
}

}  // namespace

RowTeams::RowTeams(const Plan& plan, const Needs& needs) : rows(plan.row_count) {
  const int64_t width = plan.width();
  for (const Plan::Operand& operand : plan.used())
    is_plain &= operand.role != Role::kElements || operand.strides[plan.column_axis()] == 1;
  is_plain &= width < 1 << 30;

  if (needs.has_warps) {
    const int64_t* strides = plan.operands[0].strides;
    if (needs.may_interleave && std::abs(strides[plan.column_axis()]) > 1 &&
        std::abs(strides[plan.row_axis()]) == 1) {
      spacing_shift = ShiftAbove(rows, rows < 4096 && width > 64 ? 8 : kWarp);
    }
    // A lane takes about 16 columns, unless there are threads to spare or the row is short.
    const int64_t spare = std::min(width / 2, kBusyThreads / 2 / std::max<int64_t>(rows, 1));
    const int64_t coalesced = spacing_shift > 0 ? 1 : std::min<int64_t>(width / 4, kWarp / 2);
    lane_shift = ShiftAbove(std::max({width / 16, spare, coalesced}), kMaxThreads >> spacing_shift);
  }
  block = span() > kWarp || !needs.has_warps ? span() : 4 * kWarp;
  // An even number keeps float64 aligned after float32.
  columns_each = RoundUp<int64_t>(CeilDiv<int64_t>(width, 1 << lane_shift), 2);
  const size_t room = needs.room_bytes * columns_each * block;
  shared_bytes = needs.has_warps && room <= kMostSharedBytes ? room : 0;
  // Near CUDA's default limit, which counts static memory too, a kernel must ask for more. Always
  // asking for the same keeps threads from lowering each other's limit.
  if (shared_bytes > kFewSharedBytes) shared_bytes = kMostSharedBytes;

  groups = rows;
  const int64_t busy_groups = kBusyThreads >> lane_shift;
  if (needs.has_sums) {
    // Enough rows each to keep the sums a small part of the memory, and few enough for float32.
    groups = std::max<int64_t>(1, CeilDiv(rows, std::clamp<int64_t>(rows / busy_groups, 4, 128)));
  } else if (room > shared_bytes) {
    groups = std::min(rows, needs.has_warps ? busy_groups : 64);
  }
  groups = RoundUp<int64_t>(groups, 1 << spacing_shift);
}

}  // namespace loden::device
