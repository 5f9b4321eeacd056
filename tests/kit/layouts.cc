#include "loden/tests/kit/layouts.h"

#include <algorithm>
#include <ostream>

#include "loden/tests/kit/tensors.h"

namespace loden::test {
namespace {

struct Placement {
  Dims strides;
  int64_t offset = 0;
  int64_t room = 1;
};

Placement Arrange(const Shape& shape, Layout layout) {
  const int rank = shape.rank();
  Placement placed;
  placed.strides.resize(rank);
  if (layout == Layout::kStepped) placed.room = 2;
  for (int i = 0; i < rank; ++i) {
    const int axis = layout == Layout::kTransposed ? i : rank - 1 - i;
    placed.strides[axis] = layout == Layout::kReversed ? -placed.room : placed.room;
    placed.room *= shape[axis] + (layout == Layout::kPadded && i == 0 ? 3 : 0);
  }
  if (layout == Layout::kReversed) placed.offset = std::max<int64_t>(placed.room - 1, 0);
  if (layout == Layout::kUnaligned) {
    placed.offset = 1;
    placed.room += 2;
  }
  return placed;
}

}  // namespace

std::vector<Shape> AwkwardShapes() {
  return {Shape(), {0},     {3, 0},   {0, 5},    {1},       {1, 1},          {7},
          {4, 1},  {3, 2},  {5, 8},   {2, 15},   {3, 16},   {17, 17},        {2, 33},
          {67, 3}, {3, 64}, {2, 129}, {2, 2049}, {2, 3, 5}, {2, 1, 3, 2, 3}, {521, 129}};
}

std::ostream& operator<<(std::ostream& out, Layout layout) {
  constexpr std::array kNames = {"contiguous", "unaligned", "padded",
                                 "transposed", "stepped",   "reversed"};
  return out << kNames.at(static_cast<size_t>(layout));
}

DenseTensor TensorOf(const Context& ctx, const Array& array, DataType dtype, Layout layout) {
  LODEN_REQUIRE(std::ssize(array.values) == array.shape.numel(), kInvalidArgument,
                array.values.size(), " values do not fill shape ", array.shape);
  const Placement placed = Arrange(array.shape, layout);
  Doubles memory(placed.room, kNan);
  const std::vector<int64_t> offsets = OffsetsOf(array.shape, placed.strides, placed.offset);
  if (!IsFloatingPoint(dtype) && !IsComplex(dtype)) std::ranges::fill(memory, kInf);
  for (size_t i = 0; i < offsets.size(); ++i) memory[offsets[i]] = array.values[i];
  return {TensorOf(ctx, memory, dtype).storage(), dtype, array.shape, placed.strides,
          placed.offset};
}

}  // namespace loden::test
