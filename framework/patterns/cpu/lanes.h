#pragma once

#include <cstdint>
#include <type_traits>

#include "loden/core/data_type.h"

namespace loden::cpu {

// kLanes values that stay in one register, to which scalar code is applied lane by lane. Each such
// step is a loop of its own, one vector long, which is the form that GCC vectorises most surely.
// For use inside RunVectorized.
template <typename A, int kLanes>
class Lanes {
 public:
  static Lanes All(A value) {
    return Lanes().Map([&](A /*unused*/) { return value; });
  }

  // From floats of any type, or from A.
  template <typename T>
  static Lanes Load(const T* data) {
    if constexpr (HalfType<T>) {
      const auto codes = Lanes<uint32_t, kLanes>::Load(reinterpret_cast<const uint16_t*>(data));
      return codes.Map([](uint32_t code) { return T::Decode(static_cast<uint16_t>(code)); })
          .template As<A>();
    } else {
      Lanes<T, kLanes> loaded;
      loaded.vector_ = *reinterpret_cast<const typename Lanes<T, kLanes>::InMemory*>(data);
      return loaded.template As<A>();
    }
  }

  template <typename T>
  void Store(T* data) const {
    if constexpr (HalfType<T>) {
      As<float>()
          .Map([](float value) -> uint32_t { return T::Encode(value); })
          .Store(reinterpret_cast<uint16_t*>(data));
    } else {
      *reinterpret_cast<typename Lanes<T, kLanes>::InMemory*>(data) = As<T>().vector_;
    }
  }

  // `function(lane, others' lanes...)` in each lane.
  template <typename Function, typename... Others>
  auto Map(const Function& function, const Others&... others) const {
    return Apply(function, Unpack(), others.Unpack()...);
  }

  // Combines the lanes in halves, down to one.
  template <typename Function>
  A Fold(const Function& combine) const {
    if constexpr (kLanes == 2) {
      return combine(vector_[0], vector_[1]);
    } else {
      using Half = Lanes<A, kLanes / 2>;
      const Array all = Unpack();
      return Half::Load(all.values).Map(combine, Half::Load(all.values + kLanes / 2)).Fold(combine);
    }
  }

 private:
  template <typename, int>
  friend class Lanes;
  using Vector [[gnu::vector_size(kLanes * sizeof(A))]] = A;
  using InMemory [[gnu::vector_size(kLanes * sizeof(A)), gnu::aligned(alignof(A))]] = A;
  struct Array {
    A values[kLanes];
  };

  Array Unpack() const {
    Array array;
    Store(array.values);
    return array;
  }

  template <typename Function, typename... Arrays>
  static auto Apply(const Function& function, const Arrays&... arrays) {
    using R = decltype(function(arrays.values[0]...));
    R results[kLanes];
#pragma omp simd
    for (int j = 0; j < kLanes; ++j) results[j] = function(arrays.values[j]...);
    return Lanes<R, kLanes>::Load(results);
  }

  template <typename To>
  Lanes<To, kLanes> As() const {
    Lanes<To, kLanes> converted;
    converted.vector_ = __builtin_convertvector(vector_, typename Lanes<To, kLanes>::Vector);
    return converted;
  }

  Vector vector_;
};

}  // namespace loden::cpu
