#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace loden::sim {

// For each stream, how many of its operations are known to come before some point.
class VectorClock {
 public:
  uint64_t operator[](size_t stream) const { return stream < ticks_.size() ? ticks_[stream] : 0; }

  uint64_t Tick(size_t stream) {
    ticks_.resize(std::max(ticks_.size(), stream + 1));
    return ++ticks_[stream];
  }

  void Join(const VectorClock& other) {
    ticks_.resize(std::max(ticks_.size(), other.ticks_.size()));
    for (size_t i = 0; i < other.ticks_.size(); ++i)
      ticks_[i] = std::max(ticks_[i], other.ticks_[i]);
  }

 private:
  std::vector<uint64_t> ticks_;
};

}  // namespace loden::sim
