#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "loden/core/event.h"

namespace loden {

// Points in several streams, which is passed when all of them are.
class Fence {
 public:
  void Add(Event event) { events_.push_back(std::move(event)); }
  void Add(const Fence& other) {
    events_.insert(events_.end(), other.events_.begin(), other.events_.end());
  }

  bool IsDone() const { return std::ranges::all_of(events_, &Event::IsDone); }
  void Drain() const { std::ranges::for_each(events_, &Event::Drain); }

 private:
  std::vector<Event> events_;
};

}  // namespace loden
