#pragma once

// Marks that say how a map's functor sees a tensor. A plain tensor holds the T that the pattern is
// called with, and a functor sees half types as float. Marks borrow their tensors.

#include <type_traits>

#include "loden/framework/dense_tensor.h"
#include "loden/framework/patterns/plan.h"

namespace loden {

// An input that holds U.
template <Element U>
struct As {
  const DenseTensor& tensor;
};

// For MapSequences: an input with one row for each sequence, which holds U or else T.
template <typename U = void>
struct PerSequence {
  const DenseTensor& tensor;
};

// For MapSequences: the row's position in its sequence, as a U.
template <Element U>
struct RowPosition {};

// A functor's result that is stored as U, whatever T is.
template <Element U>
struct StoreAs {
  ComputeType<U> value;
};

namespace internal {

template <typename U, typename T>
using OrElse = std::conditional_t<std::is_void_v<U>, T, U>;

// What a pattern that was called with T knows of an operand.
template <typename Held, Role kItsRole, bool kIsWritten = false>
struct OperandOf {
  using Type = Held;
  static constexpr Role kRole = kItsRole;
  static constexpr bool kWritten = kIsWritten;
};

template <typename T, typename Mark>
struct Operand;
template <typename T>
struct Operand<T, DenseTensor> : OperandOf<T, Role::kElements> {};
template <typename T, typename U>
struct Operand<T, As<U>> : OperandOf<U, Role::kElements> {};
template <typename T, typename U>
struct Operand<T, PerSequence<U>> : OperandOf<OrElse<U, T>, Role::kPerSequence> {};
template <typename T, typename U>
struct Operand<T, RowPosition<U>> : OperandOf<U, Role::kPosition> {};

// An input's tensor, checked to hold Held, or null if it has none.
template <typename Held, typename Mark>
const DenseTensor* TensorOf(const Mark& mark) {
  if constexpr (std::is_same_v<Mark, DenseTensor>) {
    mark.RequireDataType(kDataTypeOf<Held>);
    return &mark;
  } else if constexpr (requires { mark.tensor; }) {
    return TensorOf<Held>(mark.tensor);
  } else {
    return nullptr;
  }
}

}  // namespace internal
}  // namespace loden
