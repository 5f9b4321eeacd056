#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <random>
#include <vector>

#include "loden/tests/kit/kit.h"

// As LODEN_SUITE_ON_EVERY_TARGET, but not on CUDA, since the host's compiler builds these functors.
#define LODEN_SUITE_ON_CPU_AND_SIM(Suite)                                                 \
  using Suite = ::loden::test::OnEveryTarget;                                             \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::Values("baseline", "avx2", "avx512", "sim"), \
                           [](const auto& test) { return test.param; })

namespace loden::test {

inline constexpr DataType kFloat = DataType::kFloat32;
inline constexpr DataType kLong = DataType::kInt64;

// Seeded choices.
class Dice {
 public:
  explicit Dice(uint64_t seed) : engine_(seed) {}

  int64_t Below(int64_t limit) { return static_cast<int64_t>(engine_() % limit); }
  template <typename T>
  T OneOf(std::initializer_list<T> choices) {
    return choices.begin()[Below(std::ssize(choices))];
  }

  // Its extents lie on each side of those at which a tile changes its kind.
  Shape AnyShape(int64_t rank, int64_t most_elements) {
    Dims extents;
    for (int64_t room = most_elements; extents.size() < rank;) {
      const int64_t extent = std::min(room, OneOf<int64_t>({1, 2, 3, 4, 5, 8, 11, 12, 16, 31, 32,
                                                            33, 65, 130, 257, 1025, 20'000}));
      extents =
          extents.With(static_cast<int>(Below(extents.size() + 1)), Below(40) == 0 ? 0 : extent);
      room /= extent;
    }
    return extents;
  }

  // One that broadcasts to `shape`.
  Shape Narrower(Shape shape) {
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (Below(3) == 0) shape.SetExtent(axis, 1);
    }
    return shape;
  }

  // Whole numbers, so that results are exact and ties are common.
  Array Numbers(const Shape& shape, double low = -8, double high = 9) {
    return RandomArray(shape, DataType::kInt32, low, high, engine_());
  }

  // In one of the kit's layouts, with its axes in any order.
  DenseTensor AnyLayout(const Context& ctx, const Array& array, DataType dtype) {
    const int rank = array.shape.rank();
    const Layout layout = Below(3) == 0 ? Layout::kContiguous : kLayouts.at(Below(kLayouts.size()));
    if (rank < 3 || Below(2) == 0) return TensorOf(ctx, array, dtype, layout);
    const int64_t a = Below(rank);
    const int64_t b = Below(rank);
    const DenseTensor plain = TensorOf(Context(), array.values, array.shape, DataType::kFloat64);
    return TensorOf(ctx, ArrayOf(plain.Transpose(a, b)), dtype, layout).Transpose(a, b);
  }

  // Empty, tiny and long sequences.
  LoD AnyLoD(int64_t rows) {
    std::vector<int64_t> lengths;
    const auto longest = OneOf<int64_t>({2, 4, 40, 300});
    while (rows > 0 || Below(2) == 0) {
      lengths.push_back(Below(200) == 0 ? rows / 2 : std::min(rows, Below(longest)));
      rows -= lengths.back();
    }
    return LoD::FromLengths({lengths});
  }

 private:
  std::mt19937_64 engine_;
};

inline std::string LayoutOf(const DenseTensor& tensor) {
  return StrCat(tensor.dtype(), tensor.shape(), " by ", tensor.strides(), "; ");
}

inline Context WithThreads(const Context& ctx, int threads) {
  return Context(ctx.place(), {.thread_pool = MakeThreadPool(threads)});
}

}  // namespace loden::test
