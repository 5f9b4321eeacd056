#include "loden/memory/caching/thread_caches.h"

#include <list>
#include <memory>

namespace loden::internal {
namespace {

thread_local bool thread_is_ending = false;

struct Entry {
  explicit Entry(Heap& source) : heap(source.shared_from_this()) { heap->Attach(cache); }
  ~Entry() { heap->Detach(cache); }
  Entry(const Entry&) = delete;
  Entry& operator=(const Entry&) = delete;

  ThreadCache cache;
  std::shared_ptr<Heap> heap;
};

}  // namespace

class ThreadCaches::Table {
 public:
  ~Table() {
    thread_is_ending = true;
    latest_ = {};
  }

  ThreadCache* Find(Heap& heap) {
    for (Entry& entry : entries_) {
      if (entry.heap.get() == &heap) return &entry.cache;
    }
    if (heap.closed()) return nullptr;
    // Destroying an entry can free into another heap, and so come back here.
    std::list<Entry> dead;
    for (auto next = entries_.begin(); next != entries_.end();) {
      const auto entry = next++;
      if (entry->heap->closed()) dead.splice(dead.end(), entries_, entry);
    }
    latest_ = {};
    return &entries_.emplace_front(heap).cache;
  }

 private:
  std::list<Entry> entries_;
};

ThreadCache* ThreadCaches::Find(Heap& heap) {
  if (thread_is_ending) return &heap.no_cache();
  thread_local Table table;
  ThreadCache* cache = table.Find(heap);
  if (cache == nullptr) return &heap.no_cache();
  latest_ = {&heap, cache};
  return cache;
}

}  // namespace loden::internal
