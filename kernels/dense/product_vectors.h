// How product_loops.cc loads, multiplies and stores each type. Highway includes it again for each
// instruction set.

#if defined(LODEN_PRODUCT_VECTORS_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LODEN_PRODUCT_VECTORS_H
#undef LODEN_PRODUCT_VECTORS_H
#else
#define LODEN_PRODUCT_VECTORS_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <type_traits>

#include "loden/kernels/dense/product_loops.h"

HWY_BEFORE_NAMESPACE();
namespace loden::internal::HWY_NAMESPACE {  // NOLINT(readability-identifier-naming)

namespace hn = hwy::HWY_NAMESPACE;

// A pair travels in a float's lane.
template <typename T>
using Lane = std::conditional_t<std::is_same_v<T, double>, double, float>;
template <typename T>
using Tag = hn::ScalableTag<Lane<T>>;
template <typename T>
using Vector = hn::Vec<Tag<T>>;
template <typename T>
inline constexpr int64_t kLanes = hn::MaxLanes(Tag<T>());

template <typename T>
inline constexpr bool kIsPair = std::is_same_v<T, BFloat16Pair>;
// How many elements of T a lane of Packed holds.
template <typename Packed, typename T>
inline constexpr int64_t kPerLane = kIsPair<Packed> && !kIsPair<T> ? 2 : 1;

// Without F16C, Highway's conversion loses infinities and NaN.
inline constexpr bool kHasFloat16 = HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3;

// If kPartial, these touch only `count` elements, and other lanes load as zero.
template <bool kPartial, typename D>
HWY_INLINE hn::Vec<D> LoadLanes(D tag, const void* from, int64_t count) {
  const auto* lanes = static_cast<const hn::TFromD<D>*>(from);
  return kPartial ? hn::LoadN(tag, lanes, count) : hn::LoadU(tag, lanes);
}

template <bool kPartial, typename D>
HWY_INLINE void StoreLanes(hn::Vec<D> vector, D tag, void* to, int64_t count) {
  auto* lanes = static_cast<hn::TFromD<D>*>(to);
  kPartial ? hn::StoreN(vector, tag, lanes, count) : hn::StoreU(vector, tag, lanes);
}

template <typename Packed, bool kPartial, typename T, typename D = Tag<T>>
HWY_INLINE hn::Vec<D> LoadAs(const T* from, int64_t count, D tag = {}) {
  if constexpr (!HalfType<T>) {
    return LoadLanes<kPartial>(tag, from, count);
  } else if constexpr (kIsPair<Packed>) {
    return hn::BitCast(tag, LoadLanes<kPartial>(hn::Repartition<uint16_t, D>(), from, count));
  } else if constexpr (std::is_same_v<T, Float16> && !kHasFloat16) {
    std::array<float, hn::MaxLanes(D())> values = {};
    std::copy_n(from, kPartial ? count : values.size(), values.begin());
    return hn::LoadU(tag, values.data());
  } else {
    using Half = std::conditional_t<std::is_same_v<T, Float16>, hwy::float16_t, hwy::bfloat16_t>;
    const auto bits = LoadLanes<kPartial>(hn::Rebind<uint16_t, D>(), from, count);
    return hn::PromoteTo(tag, hn::BitCast(hn::Rebind<Half, D>(), bits));
  }
}

// kCount elements to every lane. A pair that gets only one is padded with zero.
template <typename Packed, int kCount, typename T>
HWY_INLINE Vector<T> Broadcast(const T* from) {
  const Tag<T> tag;
  if constexpr (kIsPair<Packed>) {
    float pair = 0;
    std::memcpy(&pair, static_cast<const void*>(from), kCount * sizeof(T));
    return hn::Set(tag, pair);
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    const auto twice = hn::Set(hn::Repartition<uint16_t, Tag<T>>(), from->bits);
    return hn::BitCast(tag, hn::ShiftLeft<16>(hn::BitCast(hn::RebindToUnsigned<Tag<T>>(), twice)));
  } else if constexpr (std::is_same_v<T, Float16> && kHasFloat16) {
    const auto bits = hn::Set(hn::Rebind<uint16_t, Tag<T>>(), from->bits);
    return hn::PromoteTo(tag, hn::BitCast(hn::Rebind<hwy::float16_t, Tag<T>>(), bits));
  } else {
    return hn::Set(tag, *from);
  }
}

// Only PairLoops::Best() leads to the two instructions below, which Highway's AVX3 does not assume.
template <typename Packed, typename V>
HWY_INLINE V MultiplyAdd(V a, V b, V total) {
  if constexpr (kIsPair<Packed>) {
    asm("vdpbf16ps %2, %1, %0" : "+v"(total.raw) : "v"(a.raw), "v"(b.raw));
    return total;
  } else {
    return hn::MulAdd(a, b, total);
  }
}

template <bool kPartial, typename T>
HWY_INLINE void StoreAs(Vector<T> vector, T* to, int64_t count) {
  if constexpr (std::is_same_v<T, BFloat16>) {
    const hn::Rebind<uint16_t, Tag<T>> narrow;
    hn::Vec<decltype(narrow)> bits;
    asm("vcvtneps2bf16 %1, %0" : "=v"(bits.raw) : "v"(vector.raw));
    StoreLanes<kPartial>(bits, narrow, to, count);
  } else {
    StoreLanes<kPartial>(vector, Tag<T>(), to, count);
  }
}

}  // namespace loden::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
