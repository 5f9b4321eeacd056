#pragma once

#include <cstddef>
#include <span>
#include <utility>

#include "loden/memory/replicas_hold.h"

namespace loden {

// Host elements of a MixedVector, open for writing until this is destroyed. Meanwhile the vector
// refuses to be copied, reallocated or used on a device, since those would miss later writes.
template <typename T>
class [[nodiscard]] WriteSpan {
 public:
  WriteSpan(std::span<T> elements, internal::ReplicasHold hold)
      : elements_(elements), hold_(std::move(hold)) {}
  WriteSpan(WriteSpan&& other) noexcept
      : elements_(std::exchange(other.elements_, {})), hold_(std::move(other.hold_)) {}
  WriteSpan& operator=(WriteSpan&&) = delete;

  size_t size() const { return elements_.size(); }
  bool empty() const { return elements_.empty(); }
  T& operator[](size_t index) const { return elements_[index]; }
  T* data() const { return elements_.data(); }
  T* begin() const { return data(); }
  T* end() const { return data() + size(); }

 private:
  std::span<T> elements_;
  internal::ReplicasHold hold_;
};

}  // namespace loden
