#include "loden/memory/allocators/debug_allocator.h"

#include <glog/logging.h>

#include <algorithm>
#include <array>
#include <map>
#include <mutex>
#include <utility>

#include "loden/core/error.h"
#include "loden/core/fork.h"
#include "loden/core/janitor.h"
#include "loden/memory/allocators/usage_counter.h"
#include "loden/memory/copy.h"
#include "loden/memory/memory_scope.h"
#include "loden/memory/recording.h"

namespace loden {
namespace {

constexpr size_t kGuardBytes = 256;
constexpr uint8_t kGuard = 0xa5;

std::string Describe(const DebugAllocator::LiveAllocation& allocation) {
  return StrCat("allocation ", allocation.number, " of ", allocation.bytes, " bytes",
                allocation.scope.empty() ? "" : ", made in ", allocation.scope);
}

bool GuardIsWhole(const Allocation& block, size_t offset) {
  std::array<uint8_t, kGuardBytes> guard{};
  CopyBytes(Stream(), *WrapMemory(guard.data(), guard.size(), Place(), Stream(), nullptr), 0, block,
            offset, guard.size());
  return std::ranges::count(guard, kGuard) == kGuardBytes;
}

}  // namespace

struct DebugAllocator::Ledger {
  LiveAllocation Remove(uint64_t number) {
    const std::lock_guard lock(mutex);
    LiveAllocation entry = std::move(live.extract(number).mapped());
    usage.Remove(entry.bytes);
    return entry;
  }

  // `block` is a guard that ends at `offset`, the user's bytes, and another guard.
  void CheckAndPoison(Allocation& block, size_t offset, const LiveAllocation& entry) noexcept {
    try {
      if (!GuardIsWhole(block, offset - kGuardBytes))
        Report("a write before the start of " + Describe(entry));
      if (!GuardIsWhole(block, offset + entry.bytes))
        Report("a write past the end of " + Describe(entry));
      FillBytes(Stream(), block, offset, entry.bytes, kPoison);
    } catch (const Error& error) {
      LOG(ERROR) << "cannot check " << Describe(entry) << ": " << error.what();
    }
  }

  void Report(std::string report) {
    LOG(ERROR) << report;
    const std::lock_guard lock(mutex);
    reports.push_back(std::move(report));
  }

  internal::UsageCounter usage;
  ForkSafeMutex mutex;
  uint64_t last_number = 0;
  std::map<uint64_t, LiveAllocation> live;
  std::vector<std::string> reports;
};

DebugAllocator::DebugAllocator(std::shared_ptr<Allocator> upstream)
    : AllocatorWrapper(std::move(upstream)), ledger_(std::make_shared<Ledger>()) {}

DebugAllocator::~DebugAllocator() {
  for (const LiveAllocation& leak : LiveAllocations()) {
    LOG(WARNING) << "outlives its DebugAllocator: " << Describe(leak);
  }
}

std::vector<DebugAllocator::LiveAllocation> DebugAllocator::LiveAllocations() const {
  const std::lock_guard lock(ledger_->mutex);
  std::vector<LiveAllocation> live;
  live.reserve(ledger_->live.size());
  for (const auto& [number, entry] : ledger_->live) live.push_back(entry);
  return live;
}

std::vector<std::string> DebugAllocator::TakeReports() {
  FinishFencedTasks();
  const std::lock_guard lock(ledger_->mutex);
  return std::exchange(ledger_->reports, {});
}

AllocatorStats DebugAllocator::Stats() const {
  return ledger_->usage.StatsOver(upstream()->Stats());
}

void DebugAllocator::Release() {
  FinishFencedTasks();
  upstream()->Release();
}

std::shared_ptr<Allocation> DebugAllocator::DoAllocate(size_t bytes, size_t alignment,
                                                       const Stream& stream) {
  if (const auto* recording = internal::Recording::Of(stream.id()))
    return recording->Allocate(*this, bytes, alignment);
  const size_t offset = std::max(kGuardBytes, alignment);
  auto block = upstream()->Allocate(offset + bytes + kGuardBytes, alignment, stream);
  FillBytes(stream, *block, offset - kGuardBytes, kGuardBytes, kGuard);
  FillBytes(stream, *block, offset, bytes, kPoison);
  FillBytes(stream, *block, offset + bytes, kGuardBytes, kGuard);

  const std::lock_guard lock(ledger_->mutex);
  const uint64_t number = ++ledger_->last_number;
  ledger_->live[number] = {number, bytes, MemoryScope::Path()};
  ledger_->usage.TryAdd(bytes);
  return Rewrap(std::move(block), offset, bytes,
                [ledger = ledger_, number, offset](const std::shared_ptr<Allocation>& inner) {
                  AfterLastUse(*inner, [ledger, inner, offset, entry = ledger->Remove(number)] {
                    // Its users have finished: do not wait for what they have queued since.
                    AccessLog(AccessLog::kNobody).swap(inner->log());
                    ledger->CheckAndPoison(*inner, offset, entry);
                  });
                });
}

}  // namespace loden
