#pragma once

#include <cstdint>

#include "loden/core/function_ref.h"
#include "loden/framework/patterns/map_plan.h"

namespace loden::cpu {

// What to do with each tile: RunMapPlan's arguments.
struct TileWork {
  DataType out_type;
  DataType in_type;
  FunctionRef<void(int64_t count, void* const* operands)> run;
  bool bypasses_cache;
};

// Does the plan's elements [first, last), in order, on this thread.
void WalkTiles(const internal::MapPlan& plan, const TileWork& work, int64_t first, int64_t last);

}  // namespace loden::cpu
