#pragma once

#include <cstdint>

#include "loden/framework/patterns/device/divider.h"
#include "loden/framework/patterns/plan.h"

namespace loden::device {

// Deals a plan's elements to threads, a pack each.
class PackGrid {
 public:
  // Consecutive elements, in row-major order.
  struct Place {
    int64_t row;
    int64_t column;
    int count;  // It may be zero.
  };

  // It may reorder the plan's outer axes.
  PackGrid(internal::Plan& plan, int pack);

  int64_t thread_count() const { return thread_count_; }
  // Whether that operand's packs are consecutive in memory, even where they cross rows.
  LODEN_HOST_DEVICE bool IsFlat(int operand) const { return (flat_operands_ >> operand & 1) != 0; }

  template <int kPack>
  LODEN_HOST_DEVICE Place PlaceOf(int64_t thread) const {
    if (crosses_rows_) {
      const auto [row, column] = across_.Split(thread * kPack);
      return {row, column, Fit<kPack>(elements_ - thread * kPack)};
    }
    const auto [band, pack] = across_.Split(thread >> band_shift_);
    const int64_t row = (band << band_shift_) + (thread & ((1 << band_shift_) - 1));
    return {row, pack * kPack, row < rows_ ? Fit<kPack>(width_ - pack * kPack) : 0};
  }

 private:
  template <int kPack>
  LODEN_HOST_DEVICE static int Fit(int64_t left) {
    return left < kPack ? static_cast<int>(left) : kPack;
  }

  int64_t rows_;
  int64_t width_;
  int64_t elements_;
  int64_t thread_count_;
  Divider across_;  // By a row's elements if packs cross rows, and else by its packs.
  uint32_t flat_operands_ = 0;
  // Neighbouring threads take 2^this rows, so that they read whole lines of a transposed input.
  int band_shift_ = 0;
  bool crosses_rows_;
};

}  // namespace loden::device
