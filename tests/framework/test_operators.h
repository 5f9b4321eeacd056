#pragma once

// Typed calls of the operators in test_operators.cc. Each has kernels for float32 on the CPU and
// `sim`.

#include <cstdint>
#include <optional>

#include "loden/framework/operators/typed_operator.h"

namespace loden::test {

// x * scale + bias.
inline constinit TypedOperator<DenseTensor(const DenseTensor& x, double scale,
                                           const std::optional<DenseTensor>& bias)>
    affine("test::affine");
// total += x.
inline constinit TypedOperator<void(DenseTensor& total, const DenseTensor& x)> accumulate(
    "test::accumulate");
// The table's row for each id.
inline constinit TypedOperator<DenseTensor(const DenseTensor& table, const DenseTensor& ids)> take(
    "test::take");
// The length of each of the finest sequences, as int64, with one level less.
inline constinit TypedOperator<LoDTensor(const LoDTensor& x)> lengths("test::lengths");

// The offsets of `count` sequences of two, written by a kernel.
LoD::Level MakePairOffsets(const Context& ctx, int64_t count);

}  // namespace loden::test
