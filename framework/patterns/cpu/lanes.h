#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>

#include "loden/core/data_type.h"

namespace loden::cpu {

// kLanes values that stay in one register, to which scalar code is applied lane by lane. Each such
// step is a loop of its own, one vector long, which is the form that GCC vectorises most surely.
// For use inside RunVectorized.
template <typename A, int kLanes>
class Lanes {
 public:
  Lanes() = default;

  static Lanes All(A value) {
    return Lanes().Map([&](A /*unused*/) { return value; });
  }

  // 0, 1, 2 and so on.
  static Lanes Iota() {
    return
        []<int... k>(std::integer_sequence<int, k...>) { return Lanes(Vector{k...}); }(kEachLane);
  }

  // `function(lane)` in each lane.
  template <typename Function>
  static Lanes Of(const Function& function) {
    A values[kLanes];
#pragma omp simd simdlen(kLanes)
    for (int j = 0; j < kLanes; ++j) values[j] = function(j);
    return Load(values);
  }

  // The same in the first `count` lanes, and `rest` in any others.
  template <typename Function>
  static Lanes OfFirst(int64_t count, const Function& function, A rest) {
    // GCC would split the loop at a comparison, and not mask it.
    using Mask = std::conditional_t<(kLanes > 32), uint64_t, uint32_t>;
    const Mask wanted = count >= kLanes ? ~Mask{0} : (Mask{1} << count) - 1;
    return Of([&](int lane) { return (wanted >> lane & 1) != 0 ? function(lane) : rest; });
  }

  // From floats of any type, or from A.
  template <typename T>
  static Lanes Load(const T* data) {
    if constexpr (HalfType<T>) {
      const auto codes = Lanes<uint32_t, kLanes>::Load(reinterpret_cast<const uint16_t*>(data));
      return codes.Map([](uint32_t code) { return T::Decode(static_cast<uint16_t>(code)); })
          .template As<A>();
    } else if constexpr (std::is_same_v<T, bool>) {
      return Load(reinterpret_cast<const uint8_t*>(data));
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
  template <int kStep = kLanes / 2, typename Function>
  A Fold(const Function& combine) const {
    if constexpr (kStep == 0) {
      return first();
    } else {
      return Map(combine, Shuffle<[](int k) { return k ^ kStep; }>(*this, kEachLane))
          .template Fold<kStep / 2>(combine);
    }
  }

  // Each lane combined with all before it.
  template <int kStep = 1, typename Function>
  Lanes Scan(const Function& combine, const Lanes& identity) const {
    if constexpr (kStep == kLanes) {
      return *this;
    } else {
      const Lanes earlier =
          Shuffle<[](int k) { return k < kStep ? kLanes + k : k - kStep; }>(identity, kEachLane);
      return earlier.Map(combine, *this).template Scan<2 * kStep>(combine, identity);
    }
  }

  A first() const { return vector_[0]; }
  Lanes AllLast() const {
    return Shuffle<[](int /*lane*/) { return kLanes - 1; }>(*this, kEachLane);
  }

 private:
  template <typename, int>
  friend class Lanes;
  static constexpr auto kEachLane = std::make_integer_sequence<int, kLanes>();
  using Vector [[gnu::vector_size(kLanes * sizeof(A))]] = A;
  using InMemory [[gnu::vector_size(kLanes * sizeof(A)), gnu::aligned(alignof(A))]] = A;
  struct Array {
    A values[kLanes];
  };

  explicit Lanes(const Vector& vector) : vector_(vector) {}

  // Lane k comes from kSource(k), counting on through `other`.
  template <auto kSource, int... k>
  Lanes Shuffle(const Lanes& other, std::integer_sequence<int, k...> /*lanes*/) const {
    return Lanes(__builtin_shufflevector(vector_, other.vector_, kSource(k)...));
  }

  Array Unpack() const {
    Array array;
    Store(array.values);
    return array;
  }

  template <typename Function, typename... Arrays>
  static auto Apply(const Function& function, const Arrays&... arrays) {
    using R = decltype(function(arrays.values[0]...));
    R results[kLanes];
#pragma omp simd simdlen(kLanes)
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
