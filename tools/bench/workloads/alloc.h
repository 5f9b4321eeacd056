#pragma once

// The `alloc` suite's patterns. They are templates over `allocate(bytes) -> Block`, so that every
// contestant runs the same loop, with its own calls inlined into it.

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "loden/memory/allocation.h"
#include "loden/tools/bench/harness/operation.h"
#include "loden/tools/bench/workloads/team.h"

namespace loden::bench {

using Block = std::shared_ptr<Allocation>;

inline constexpr size_t kBlockAlignment = 64;

// One case. Its formulations share its threads and its holes.
class AllocCase : public std::enable_shared_from_this<AllocCase> {
 public:
  // `allocate` makes the holes, if the case has any.
  template <typename Allocate>
  AllocCase(const Arguments& arguments, Allocate allocate)
      : pattern_(arguments.Text("pattern")),
        touches_(arguments.Has("touch")),
        events_(arguments.Array<Event>("events")),
        team_(static_cast<int>(arguments.Integer("threads"))),
        slots_(team_.size()),
        walls_(team_.size()) {
    const int64_t slots = std::ranges::max(events_, {}, &Event::slot).slot + 1;
    team_.Run([&](int member) { slots_[member].resize(slots); });
    for (std::vector<Block>& batch : batches_) batch.resize(slots);
    if (arguments.Has("holes")) MakeHoles(arguments.Array<int64_t>("holes"), allocate);
  }

  bool touches() const { return touches_; }

  template <typename Allocate>
  Formulation Formulate(const std::string& name, Allocate allocate) {
    return {
        .name = name,
        .result = [allocate, bytes = events_[0].bytes] { return Misalignment(allocate(bytes)); },
        .time = [allocate,
                 self = shared_from_this()](int64_t calls) { return self->Time(calls, allocate); },
    };
  }

 private:
  // A row of driver/traces.py: fills a slot with a new block, or empties it if `bytes` is negative.
  struct Event {
    int64_t slot;
    int64_t bytes;
  };

  static Result Misalignment(const Block& block) {
    return {{},
            {static_cast<float>(reinterpret_cast<uintptr_t>(block->UnorderedData()) %
                                kBlockAlignment)}};
  }

  static void Touch(const Allocation& block, int64_t bytes) {
    constexpr int64_t kPage = 4096;
    auto* data = static_cast<volatile char*>(block.UnorderedData());
    for (int64_t i = 0; i < bytes; i += kPage) data[i] = 1;
  }

  // Each hole follows a wall of its own size, which stays live so that holes cannot merge.
  template <typename Allocate>
  void MakeHoles(const std::vector<int64_t>& sizes, Allocate allocate) {
    team_.Run([&](int member) {
      std::vector<Block> holes;
      for (size_t i = member; i < sizes.size(); i += team_.size()) {
        walls_[member].push_back(allocate(sizes[i]));
        holes.push_back(allocate(sizes[i]));
      }
    });
  }

  template <typename Allocate>
  std::chrono::nanoseconds Time(int64_t calls, Allocate allocate) {
    made_ = freed_ = 0;
    return team_.Run([&](int member) {
      if (pattern_ == "pair") {
        Pair(calls, allocate);
      } else if (pattern_ == "replay") {
        Replay(calls, slots_[member], allocate);
      } else if (member == 0) {
        MakeBatches(calls, allocate);
      } else {
        FreeBatches(calls);
      }
    });
  }

  template <typename Allocate>
  void Pair(int64_t calls, Allocate allocate) const {
    const int64_t bytes = events_[0].bytes;
    for (int64_t i = 0; i < calls; ++i) {
      Block block = allocate(bytes);
      benchmark::DoNotOptimize(block);
    }
  }

  template <typename Allocate>
  void Replay(int64_t calls, std::vector<Block>& slots, Allocate allocate) const {
    for (int64_t i = 0; i < calls; ++i) {
      for (const auto [slot, bytes] : events_) {
        slots[slot] = bytes < 0 ? nullptr : allocate(bytes);
        if (touches_ && bytes > 0) Touch(*slots[slot], bytes);
      }
    }
  }

  // The "hand_over" pattern passes whole batches, so that the queue costs next to nothing.
  template <typename Allocate>
  void MakeBatches(int64_t calls, Allocate allocate) {
    for (int64_t i = 0; i < calls; ++i, ++made_) {
      SpinUntil([&] { return i - freed_ < kBatches; });
      std::vector<Block>& batch = batches_[i % kBatches];
      for (size_t slot = 0; slot < batch.size(); ++slot)
        batch[slot] = allocate(events_[slot].bytes);
    }
  }

  void FreeBatches(int64_t calls) {
    for (int64_t i = 0; i < calls; ++i, ++freed_) {
      SpinUntil([&] { return made_ > i; });
      std::ranges::fill(batches_[i % kBatches], nullptr);
    }
  }

  static constexpr int kBatches = 4;

  std::string pattern_;
  bool touches_;
  std::vector<Event> events_;
  Team team_;
  std::vector<std::vector<Block>> slots_;  // For each member of the team.
  std::vector<std::vector<Block>> walls_;  // Likewise.
  std::array<std::vector<Block>, kBatches> batches_;
  alignas(64) std::atomic<int64_t> made_ = 0;
  alignas(64) std::atomic<int64_t> freed_ = 0;
};

}  // namespace loden::bench
