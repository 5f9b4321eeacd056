#pragma once

// Stable sorts by a key that a functor works out, as for Map. They give int64 positions, and find
// only as many as are asked for. NaN sorts as the largest value, and the two zeros as equal.

#include <cstdint>
#include <type_traits>

#include "loden/framework/creation.h"
#include "loden/framework/math/basic.h"
#include "loden/framework/patterns/map.h"
#include "loden/framework/patterns/rank.h"

namespace loden {

enum class Order : uint8_t { kAscending, kDescending };

// The key that is the element itself.
struct Itself {
  template <typename A>
  LODEN_HOST_DEVICE A operator()(A value) const {
    return value;
  }
};

namespace internal {

// An unsigned integer that sorts as the key does.
template <typename Key>
struct OrderedBits {
  template <typename A>
  LODEN_HOST_DEVICE auto operator()(A element) const {
    const auto value = key(element);
    using Value = std::remove_const_t<decltype(value)>;
    using Bits = std::conditional_t<sizeof(Value) == 8, uint64_t, uint32_t>;
    constexpr Bits kSign = Bits{1} << (8 * sizeof(Bits) - 1);
    Bits bits = 0;
    if constexpr (std::is_floating_point_v<Value>) {
      const auto raw = BitCast<Bits>(value + 0);
      bits = IsNan(value) ? ~Bits{0} : raw >= kSign ? ~raw : raw | kSign;
    } else {
      bits = static_cast<Bits>(value) ^
             (std::is_signed_v<Value> ? kSign : 0);  // NOLINT(bugprone-signed-char-misuse)
    }
    return bits ^ static_cast<Bits>(flip);
  }

  Key key;
  int64_t flip;
};

}  // namespace internal

inline namespace LODEN_BUILD_KIND {

template <typename T, typename Key>
DenseTensor SortKeys(const Context& ctx, const Key& key, Order order, const DenseTensor& x) {
  const internal::OrderedBits<Key> bits{key, order == Order::kDescending ? -1 : 0};
  const DenseTensor row_major =
      Empty(ctx, x.shape(), kDataTypeOf<decltype(bits(ComputeType<T>()))>);
  return MapInto<T>(ctx, bits, {row_major}, x);
}

// The positions of the first `count` elements in order, along the last axis.
template <typename T, typename Key>
DenseTensor Sort(const Context& ctx, const Key& key, Order order, const DenseTensor& x,
                 int64_t count) {
  return RankKeys(ctx, SortKeys<T>(ctx, key, order, x), count);
}

// The same down each column of each sequence. One with fewer than `count` rows keeps its length.
template <typename T, typename Key>
LoDTensor SortSequences(const Context& ctx, const Key& key, Order order, const LoDTensor& x,
                        int64_t count) {
  const int64_t width = x.values().shape().Product(1, x.values().rank());
  RequireRows(x.lod(), x.values().shape());
  const DenseTensor columns =
      Contiguous(ctx, x.values()).Reshape({x.lod().row_count(), width}).Transpose();
  const LoDTensor positions = RankKeys(ctx, SortKeys<T>(ctx, key, order, columns), x.lod(), count);
  Shape shape = x.values().shape();
  shape.SetExtent(0, positions.lod().row_count());
  return {positions.values().Reshape(shape.dims()), positions.lod()};
}

}  // namespace LODEN_BUILD_KIND
}  // namespace loden
