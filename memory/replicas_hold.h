#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

namespace loden::internal {

class Replicas;

// Keeps a Replicas alive for a vector or for an open write span. Both kinds are counted in one
// word, so a span costs one atomic operation at each end, and may outlive or miss a move of its
// vector.
class ReplicasHold {
 public:
  ReplicasHold() = default;
  ReplicasHold(ReplicasHold&& other) noexcept { swap(other); }
  ReplicasHold& operator=(ReplicasHold other) noexcept {
    swap(other);
    return *this;
  }
  ~ReplicasHold() {
    if (replicas_ != nullptr) Drop();
  }
  void swap(ReplicasHold& other) noexcept {
    std::swap(replicas_, other.replicas_);
    std::swap(weight_, other.weight_);
  }

  // New ones, for a vector.
  static ReplicasHold Make(size_t capacity);
  ReplicasHold ForVector() const { return Share(kVector); }
  ReplicasHold ForSpan() const { return Share(kSpan); }

  explicit operator bool() const { return replicas_ != nullptr; }
  Replicas* operator->() const { return replicas_; }
  bool HasOtherVectors() const { return Count() % kSpan > kVector; }
  bool HasSpans() const { return Count() >= kSpan; }

 private:
  static constexpr uint64_t kVector = 1;
  static constexpr uint64_t kSpan = uint64_t{1} << 40;

  ReplicasHold(Replicas* replicas, uint64_t weight) : replicas_(replicas), weight_(weight) {}
  ReplicasHold Share(uint64_t weight) const;
  uint64_t Count() const;
  void Drop() noexcept;

  Replicas* replicas_ = nullptr;
  uint64_t weight_ = 0;
};

}  // namespace loden::internal
