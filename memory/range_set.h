#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

namespace loden::internal {

// Byte ranges, sorted and apart. Past kMaxRanges the two closest are joined, gap and all, since
// each range costs a copy of its own.
class RangeSet {
 public:
  static constexpr size_t kMaxRanges = 8;

  struct Range {
    size_t begin;
    size_t end;
  };

  const std::vector<Range>& ranges() const { return ranges_; }
  bool empty() const { return ranges_.empty(); }
  void clear() { ranges_.clear(); }

  void Add(size_t begin, size_t end) {
    if (begin >= end) return;
    const auto first = std::ranges::lower_bound(ranges_, begin, {}, &Range::end);
    const auto last = std::ranges::upper_bound(ranges_, end, {}, &Range::begin);
    if (first != last) {
      *first = {std::min(begin, first->begin), std::max(end, std::prev(last)->end)};
      ranges_.erase(first + 1, last);
      return;
    }
    ranges_.insert(first, {begin, end});
    if (ranges_.size() > kMaxRanges) JoinClosest();
  }

  // Forgets all from `end` on.
  void Truncate(size_t end) {
    while (!ranges_.empty() && ranges_.back().begin >= end) ranges_.pop_back();
    if (!ranges_.empty()) ranges_.back().end = std::min(ranges_.back().end, end);
  }

 private:
  void JoinClosest() {
    const auto gap_after = [](auto range) { return range[1].begin - range[0].end; };
    auto closest = ranges_.begin();
    for (auto range = closest; range + 1 != ranges_.end(); ++range) {
      if (gap_after(range) < gap_after(closest)) closest = range;
    }
    closest->end = closest[1].end;
    ranges_.erase(closest + 1);
  }

  std::vector<Range> ranges_;
};

}  // namespace loden::internal
