#include "loden/framework/patterns/device/pack_grid.h"

#include <cstdlib>
#include <optional>

#include "loden/core/arithmetic.h"

namespace loden::device {
namespace {

using internal::Plan;
using internal::Role;

constexpr int kBandShift = 3;

// The axis along which a transposed input is consecutive.
std::optional<int> CrossingAxis(const Plan& plan) {
  for (const Plan::Operand& operand : plan.used()) {
    if (std::abs(operand.strides[plan.column_axis()]) <= 1) continue;
    for (int axis = 0; axis < plan.column_axis(); ++axis) {
      if (std::abs(operand.strides[axis]) == 1 && plan.extents[axis] >= 1 << kBandShift)
        return axis;
    }
  }
  return std::nullopt;
}

}  // namespace

PackGrid::PackGrid(Plan& plan, int pack)
    : rows_(plan.row_count), width_(plan.width()), elements_(rows_ * width_) {
  if (const std::optional<int> axis = plan.segments.offsets ? std::nullopt : CrossingAxis(plan)) {
    plan.SwapAxes(*axis, plan.row_axis());
    band_shift_ = kBandShift;
  }
  crosses_rows_ = plan.rank == 2 && band_shift_ == 0;
  for (int i = 0; i < plan.operand_count; ++i) {
    const Plan::Operand& operand = plan.operands[i];
    const bool flat = operand.role == Role::kElements &&
                      (rows_ == 1 || operand.strides[0] == width_ * operand.strides[1]);
    flat_operands_ |= flat ? 1U << i : 0;
    crosses_rows_ &= flat || !operand.written;
  }
  const int64_t packs = CeilDiv<int64_t>(width_, pack);
  across_ = Divider(crosses_rows_ ? width_ : packs);
  thread_count_ = crosses_rows_ ? CeilDiv<int64_t>(elements_, pack)
                                : RoundUp<int64_t>(rows_, 1 << band_shift_) * packs;
}

}  // namespace loden::device
