#include "loden/framework/patterns/cpu/scatter.h"

#include <bit>

#include "loden/framework/creation.h"

namespace loden::cpu {

// Indices share counters, so that the time does not depend on their limit.
bool MayRepeatOften(const Context& ctx, const Indices& indices) {
  if (indices.count() <= kShortSum) return false;
  const auto size = std::bit_ceil<uint64_t>(std::clamp<int64_t>(indices.limit(), 1, indices.count() / 8));
  const DenseTensor counters = Zeros(ctx, {static_cast<int64_t>(size)}, DataType::kUInt8);
  auto* counts = counters.Write<uint8_t>(ctx);
  uint8_t seen = 0;
#pragma GCC unroll 4
  for (const int64_t index : indices.tensor().HostRead<int64_t>()) seen |= ++counts[index & (size - 1)];
  return seen >= kShortSum;
}

}  // namespace loden::cpu
