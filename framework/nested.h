#pragma once

// Ragged tensors to and from vectors of vectors.

#include <cstdint>
#include <type_traits>
#include <utility>
#include <vector>

#include "loden/framework/creation.h"
#include "loden/framework/lod_tensor.h"

namespace loden {
namespace internal {

template <typename T, int kDepth>
struct NestedVectors {
  using Type = std::vector<typename NestedVectors<T, kDepth - 1>::Type>;
};
template <typename T>
struct NestedVectors<T, 0> {
  using Type = std::vector<T>;
};

template <typename T>
struct Innermost {
  using Type = T;
  static constexpr int kVectors = 0;
};
template <typename T>
struct Innermost<std::vector<T>> {
  using Type = typename Innermost<T>::Type;
  static constexpr int kVectors = Innermost<T>::kVectors + 1;
};

// `lengths` points at the level of the sequences in `items`, if those are not elements.
template <typename Item, typename T>
void Flatten(const std::vector<Item>& items, std::vector<int64_t>* lengths,
             std::vector<T>& values) {
  if constexpr (std::is_same_v<Item, T>) {
    values.insert(values.end(), items.begin(), items.end());
  } else {
    for (const Item& sequence : items) {
      lengths->push_back(std::ssize(sequence));
      Flatten(sequence, lengths + 1, values);
    }
  }
}

// The entries [begin, end) of the level that has kDepth - 1 more below it, or else those rows.
template <int kDepth, typename T>
typename NestedVectors<T, kDepth>::Type Nest(const std::vector<T>& values, int64_t width,
                                             const LoD& lod, int64_t begin, int64_t end) {
  if constexpr (kDepth == 0) {
    return std::vector<T>(values.begin() + begin * width, values.begin() + end * width);
  } else {
    const LoD::Level& offsets = lod.offsets(-kDepth);
    typename NestedVectors<T, kDepth>::Type sequences;
    sequences.reserve(end - begin);
    for (int64_t i = begin; i < end; ++i)
      sequences.push_back(Nest<kDepth - 1>(values, width, lod, offsets[i], offsets[i + 1]));
    return sequences;
  }
}

}  // namespace internal

// What holds a tensor of T whose LoD has that depth: Nested<float, 1> is a vector of vectors.
template <Element T, int kDepth>
using Nested = typename internal::NestedVectors<T, kDepth>::Type;

// A copy on the CPU, with one element a row. SequenceReshape makes wider rows of them.
//
//   LoDTensor ids = FromNested(Nested<int64_t, 2>{{{7, 3}, {5}}, {{1, 1, 2}}});
template <typename Item>
LoDTensor FromNested(const std::vector<Item>& sequences) {
  using Contents = internal::Innermost<Item>;
  std::vector<std::vector<int64_t>> lengths(Contents::kVectors);
  std::vector<typename Contents::Type> values;
  internal::Flatten(sequences, lengths.data(), values);
  return {FromVector(values), LoD::FromLengths(lengths)};
}

// A copy from any place, for which it blocks. Each innermost vector has a sequence's rows end to
// end.
template <Element T, int kDepth = 1>
Nested<T, kDepth> ToNested(const LoDTensor& x) {
  static_assert(kDepth > 0, "ToVector reads rows that are not grouped");
  LODEN_REQUIRE(x.lod().depth() == kDepth, kInvalidArgument, "expected a LoD of depth ", kDepth,
                ", not ", x.lod().depth());
  const DenseTensor& values = x.values();
  return internal::Nest<kDepth>(ToVector<T>(values), values.shape().Product(1, values.rank()),
                                x.lod(), 0, x.lod().sequence_count(0));
}

}  // namespace loden
