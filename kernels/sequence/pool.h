#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "loden/framework/operators/typed_operator.h"

namespace loden {

enum class Pool : uint8_t {
  kSum,
  kMean,
  kSqrt,  // The sum over the square root of the length.
  kMax,   // NaN propagates, here and in kMin.
  kMin,
  kFirst,
  kLast,
};

constexpr std::array<std::string_view, 7> EnumNames(Pool /*any*/) {
  return {"sum", "mean", "sqrt", "max", "min", "first", "last"};
}

// One row for each sequence, and one level less. An empty sequence gives `pad_value` in every mode.
inline LoDTensor SequencePool(const Context& ctx, const LoDTensor& x, Pool mode,
                              double pad_value = 0) {
  return CallOperator<"sequence_pool", LoDTensor>(ctx, x, mode, pad_value);
}

// The gradient of `x`. In each column the first NaN, or else the first maximum or minimum, takes
// all of it. Only those two modes read the values of `x`.
inline LoDTensor SequencePoolGrad(const Context& ctx, const DenseTensor& dy, const LoDTensor& x,
                                  Pool mode) {
  return CallOperator<"sequence_pool_grad", LoDTensor>(ctx, dy, x, mode);
}

}  // namespace loden
