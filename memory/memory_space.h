#pragma once

#include <ostream>

#include "loden/core/backend.h"
#include "loden/core/place.h"

namespace loden {

// Where memory comes from: a place's own, or host memory that is pinned for a device.
class MemorySpace {
 public:
  // NOLINTNEXTLINE(google-explicit-constructor): most memory is simply a place's own.
  constexpr MemorySpace(Place place = {}) : place_(place), owner_(place) {}
  static MemorySpace PinnedFor(Place device) {
    MemorySpace space;
    space.owner_ = device;
    return space;
  }

  // Where the bytes can be used. For pinned memory that is the CPU.
  Place place() const { return place_; }
  // Whose back end allocates them.
  Place owner() const { return owner_; }
  MemoryKind kind() const { return place_ == owner_ ? MemoryKind::kDevice : MemoryKind::kPinned; }

  friend bool operator==(MemorySpace a, MemorySpace b) {
    return a.place_ == b.place_ && a.owner_ == b.owner_;
  }
  friend std::ostream& operator<<(std::ostream& out, MemorySpace space) {
    return out << space.owner_ << (space.kind() == MemoryKind::kPinned ? " (pinned)" : "");
  }

 private:
  Place place_;
  Place owner_;
};

}  // namespace loden
