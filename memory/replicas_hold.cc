#include "loden/memory/replicas_hold.h"

#include "loden/memory/replicas.h"

namespace loden::internal {

ReplicasHold ReplicasHold::Make(size_t capacity) {
  auto* replicas = new Replicas(capacity);
  replicas->holds.store(kVector, std::memory_order_relaxed);
  return {replicas, kVector};
}

ReplicasHold ReplicasHold::Share(uint64_t weight) const {
  if (replicas_ != nullptr) replicas_->holds.fetch_add(weight, std::memory_order_relaxed);
  return {replicas_, weight};
}

uint64_t ReplicasHold::Count() const {
  return replicas_ == nullptr ? 0 : replicas_->holds.load(std::memory_order_acquire);
}

void ReplicasHold::Drop() noexcept {
  if (Count() == weight_ || replicas_->holds.fetch_sub(weight_) == weight_) delete replicas_;
}

}  // namespace loden::internal
