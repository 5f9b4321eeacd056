#pragma once

#include <cstddef>
#include <cstring>
#include <utility>

#include "loden/memory/mixed_buffer.h"

namespace loden {

// What indexing a non-const MixedVector gives: the value that was read, and a way to change the
// element. Only a temporary can be assigned to, so `v[i] += x` writes, while `auto old = v[i]` is a
// plain value that can never write behind your back.
template <typename T>
class ElementReference {
 public:
  ElementReference(internal::MixedBuffer& buffer, size_t index, T value)
      : buffer_(&buffer), index_(index), value_(value) {}
  ElementReference(const ElementReference&) = default;

  operator T() const { return value_; }  // NOLINT(google-explicit-constructor)
  T get() const { return value_; }
  const T* operator->() const { return &value_; }

  // NOLINTBEGIN(misc-unconventional-assign-operator,bugprone-unhandled-self-assignment)
  T operator=(T value) && { return Store(value); }
  T operator=(const ElementReference& other) && { return Store(other.value_); }
  // NOLINTEND(misc-unconventional-assign-operator,bugprone-unhandled-self-assignment)

#define LODEN_COMPOUND_ASSIGNMENT(op)          \
  template <typename U>                        \
  T operator op(const U& operand) && {         \
    return Store((value_ op operand, value_)); \
  }
  LODEN_COMPOUND_ASSIGNMENT(+=)
  LODEN_COMPOUND_ASSIGNMENT(-=)
  LODEN_COMPOUND_ASSIGNMENT(*=)
  LODEN_COMPOUND_ASSIGNMENT(/=)
  LODEN_COMPOUND_ASSIGNMENT(%=)
  LODEN_COMPOUND_ASSIGNMENT(&=)
  LODEN_COMPOUND_ASSIGNMENT(|=)
  LODEN_COMPOUND_ASSIGNMENT(^=)
  LODEN_COMPOUND_ASSIGNMENT(<<=)
  LODEN_COMPOUND_ASSIGNMENT(>>=)
#undef LODEN_COMPOUND_ASSIGNMENT

  T operator++() && { return Store(++value_); }
  T operator--() && { return Store(--value_); }
  T operator++(int) && { return Exchange(value_ + 1); }
  T operator--(int) && { return Exchange(value_ - 1); }

  // NOLINTNEXTLINE(performance-noexcept-swap): a write may have to allocate.
  friend void swap(ElementReference&& a, ElementReference&& b) { b.Store(a.Exchange(b.value_)); }

 private:
  T Store(T value) {
    *reinterpret_cast<T*>(buffer_->HostWrite(index_ * sizeof(T), sizeof(T))) = value;
    return value;
  }
  T Exchange(T value) {
    Store(value);
    return value_;
  }

  internal::MixedBuffer* buffer_;
  size_t index_;
  T value_;
};

}  // namespace loden
