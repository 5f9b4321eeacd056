#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "loden/memory/allocator.h"

namespace loden {

// Finds memory bugs on any device, slowly. It puts guard bytes on both sides of each allocation and
// checks them when it is freed, fills fresh and freed memory with poison, and lists what is alive.
// It logs what it finds, and the leaks that are left when it is destroyed.
class DebugAllocator final : public AllocatorWrapper {
 public:
  // A NaN in every floating-point type, and -1 in the signed ones.
  static constexpr uint8_t kPoison = 0xff;

  struct LiveAllocation {
    uint64_t number;  // 1 for the first that this allocator made.
    size_t bytes;
    std::string scope;  // The MemoryScopes that it was made in: "step/forward".
  };

  explicit DebugAllocator(std::shared_ptr<Allocator> upstream);
  ~DebugAllocator() override;

  // Oldest first.
  std::vector<LiveAllocation> LiveAllocations() const;
  // The broken guards found since the last call. It first waits for the checks that are pending.
  std::vector<std::string> TakeReports();

  AllocatorStats Stats() const override;
  void Release() override;

 private:
  struct Ledger;

  std::shared_ptr<Allocation> DoAllocate(size_t bytes, size_t alignment,
                                         const Stream& stream) override;

  std::shared_ptr<Ledger> ledger_;
};

}  // namespace loden
