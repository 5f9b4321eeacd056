#pragma once

// How the element-wise, row-wise and sequence-wise maps see their tensors.

#include <cstdint>
#include <span>
#include <vector>

#include "loden/framework/patterns/launch.h"
#include "loden/framework/patterns/segments.h"

namespace loden::internal {

inline constexpr int kMaxOperands = 10;

// What an operand holds.
enum class Role : uint8_t {
  kElements,
  kPerColumn,    // A plan has it as kElements, broadcast.
  kPerRow,       // One value for each run along the last axis.
  kPerSequence,  // One row for each sequence.
  kPosition,     // No tensor: each row's position in its sequence.
  kScratch,      // No tensor: room for one row.
  kSums,         // One row of float64 for each group of rows.
};

// One argument of a functor.
struct Use {
  const DenseTensor* tensor;
  Role role;
  bool written;
  DataType seen_as;    // By the CPU's loop.
  bool given = false;  // An output that is not new, and so may overlap others.
};

// A loop over two or more axes, outermost first, and otherwise as few as the layouts allow. The
// last two are its rows and columns. A kernel takes it by value.
struct Plan {
  struct Operand {
    void* data;
    int64_t strides[kMaxRank];
    DataType dtype;
    DataType seen_as;
    Role role;
    bool written;
    bool in_place;  // An input has the same elements.
  };

  LODEN_HOST_DEVICE int row_axis() const { return rank - 2; }
  LODEN_HOST_DEVICE int column_axis() const { return rank - 1; }
  LODEN_HOST_DEVICE int64_t width() const { return extents[rank - 1]; }
  void SwapAxes(int a, int b);
  std::span<const Operand> used() const { return {operands, static_cast<size_t>(operand_count)}; }

  int rank;
  int operand_count;
  int64_t row_count;  // Over all the axes but the last.
  int64_t extents[kMaxRank];
  Segments segments;  // Of the row axis; or none, with null offsets.
  Operand operands[kMaxOperands];
};

// The shape that the tensors broadcast to.
Shape CommonShape(std::span<const DenseTensor* const> tensors);

// Makes a Plan, with the inputs broadcast to `shape`. An input that an output would overwrite
// before it is read is replaced by a copy, which the Planner keeps.
class Planner {
 public:
  static constexpr int kAnyAxis = -1;

  // `along` is the axis that must become the columns, whole. `lod` groups axis 0.
  Planner(Launch& launch, const Shape& shape, std::span<const Use> uses, int along = kAnyAxis,
          const LoD* lod = nullptr);

  const Plan& plan() const { return plan_; }
  Plan& plan() { return plan_; }

 private:
  const DenseTensor& Protect(const Context& ctx, const Use& input, std::span<const Use> uses,
                             bool may_be_in_place);

  Plan plan_;
  std::vector<DenseTensor> snapshots_;
};

}  // namespace loden::internal
