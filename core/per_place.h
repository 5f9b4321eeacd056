#pragma once

#include <atomic>

#include "loden/core/place.h"

namespace loden {

// One T for each place, made on first use and never destroyed. Thread-safe, with no lock.
template <typename T>
class PerPlace {
 public:
  // Threads that race may each call `make`; one value is kept.
  template <typename Make>
  const T& Get(Place place, const Make& make) {
    std::atomic<Node*>& list = lists_[place.backend_index()];
    Node* head = list.load(std::memory_order_acquire);
    if (const Node* found = Find(head, place)) return found->value;
    auto* fresh = new Node{make(), place, head};
    while (!list.compare_exchange_weak(fresh->next, fresh)) {
      if (const Node* found = Find(fresh->next, place)) {
        delete fresh;
        return found->value;
      }
    }
    return fresh->value;
  }

 private:
  struct Node {
    T value;
    Place place;
    Node* next;
  };

  static const Node* Find(const Node* node, Place place) {
    while (node != nullptr && node->place != place) node = node->next;
    return node;
  }

  std::atomic<Node*> lists_[kMaxBackends] = {};
};

}  // namespace loden
