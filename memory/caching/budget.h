#pragma once

#include <algorithm>
#include <cstddef>

namespace loden::internal {

// How much a heap may hold for a program with a given peak before it must give spare memory back in
// order to grow. It starts tight, and loosens, up to about twice the peak, if that keeps happening.
class Budget {
 public:
  // Whole segments get more slack than pages, since giving one back can stall a device.
  explicit Budget(bool paged) : share_of_slack_(paged ? 8 : 2) {}

  // How far `reserved` bytes are above it.
  size_t Excess(size_t reserved, size_t peak) const {
    const size_t allowed = peak + peak / share_of_slack_ + kFixedSlack + std::min(loosened_, peak);
    return reserved - std::min(reserved, std::max(allowed, kLeast));
  }

  void NoteGivenBack(size_t bytes) { loosened_ += bytes / 4; }
  void Tighten() { loosened_ = 0; }

 private:
  static constexpr size_t kFixedSlack = size_t{16} << 20;
  // Room for the threads' caches in a small program.
  static constexpr size_t kLeast = size_t{256} << 20;

  size_t share_of_slack_;
  size_t loosened_ = 0;
};

}  // namespace loden::internal
