#pragma once

// The shapes and strides that kernels get wrong.

#include <array>
#include <cstdint>
#include <iosfwd>
#include <vector>

#include "loden/framework/dense_tensor.h"
#include "loden/tests/kit/array.h"

namespace loden::test {

// Rank 0, no elements, extents of 1, each side of a vector's width, long rows, many axes, and one
// that is large enough to be shared between threads.
std::vector<Shape> AwkwardShapes();

enum class Layout : uint8_t {
  kContiguous,
  kUnaligned,   // Contiguous, from one element past an aligned address.
  kPadded,      // Contiguous rows, with gaps between them.
  kTransposed,  // Column-major.
  kStepped,     // A gap after each element.
  kReversed,    // Every stride is negative.
};
inline constexpr std::array kLayouts = {Layout::kContiguous, Layout::kUnaligned, Layout::kPadded,
                                        Layout::kTransposed, Layout::kStepped,   Layout::kReversed};
std::ostream& operator<<(std::ostream& out, Layout layout);

// A new tensor with those values. Around them lie NaNs, or the largest integers, so that a stray
// read shows.
DenseTensor TensorOf(const Context& ctx, const Array& array, DataType dtype, Layout layout);

}  // namespace loden::test
