#pragma once

#include <array>
#include <cstddef>
#include <initializer_list>
#include <vector>

#include "loden/framework/patterns/launch.h"

namespace loden::internal {

inline constexpr int kMaxMapOperands = 8;

// An element-wise loop with as few axes as its layouts allow: at least one, outermost first.
// Operand 0 is the output. A kernel takes it by value.
struct MapPlan {
  struct Operand {
    void* data;
    DataType dtype;
    int64_t strides[kMaxRank];
  };

  int64_t numel;
  int rank;
  int operand_count;
  int64_t extents[kMaxRank];
  Operand operands[kMaxMapOperands];
};

// Broadcasts the inputs to the output. An input that the output would overwrite before it is read
// is replaced by a copy, which goes in `snapshots`.
MapPlan PlanMap(Launch& launch, const DenseTensor& out,
                std::initializer_list<const DenseTensor*> inputs,
                std::vector<DenseTensor>& snapshots);

}  // namespace loden::internal
