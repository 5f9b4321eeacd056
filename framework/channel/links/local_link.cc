#include "loden/framework/channel/links/local_link.h"

#include <algorithm>
#include <cstring>

#include "loden/framework/patterns/cpu/runs.h"

namespace loden::channel {

bool LocalLink::Advance() {
  const bool sent = !sends_.empty() && AdvanceSends();
  const bool received = !receives_.empty() && AdvanceReceives();
  if (!sent && !received) return false;
  WakePeer();
  return true;
}

// Each end writes, fences and then reads, so either the sleeper sees the work or this sees it
// sleep.
void LocalLink::WakePeer() {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  if (in_->sender_sleeps.load(std::memory_order_relaxed) && in_->sender_sleeps.exchange(false)) {
    peer_bell_.Ring();
  }
}

void LocalLink::Watch(Wakeups& wakeups) {
  own_bell_.Silence();
  out_->sender_sleeps = true;
  std::atomic_thread_fence(std::memory_order_seq_cst);
  wakeups.readable.push_back(own_bell_.fd());
}

bool LocalLink::AdvanceSends() {
  const uint64_t before = announced_ + delivered_;
  if (delivered_ < announced_) {
    const uint64_t received = std::min(out_->received.load(std::memory_order_acquire), announced_);
    for (; delivered_ < received; ++delivered_) {
      FinishOldest(sends_, out_->slots[delivered_ % Lane::kSlots].peer_length);
    }
  }
  const uint64_t last = delivered_ + std::min(sends_.size(), Lane::kSlots);
  while (announced_ < last) {
    const Transfer<CpuBuffer>& transfer = *sends_[announced_ - delivered_];
    const auto [data, bytes] = transfer.buffer;
    Lane::Slot& slot = out_->slots[announced_ % Lane::kSlots];
    slot.bytes = bytes;
    slot.whole_length = slot.peer_length = transfer.whole_length;
    if (IsLarge(bytes)) {
      std::memcpy(slot.data.data(), static_cast<const void*>(&data), sizeof(data));
    } else if (bytes > 0) {
      std::memcpy(slot.data.data(), data, bytes);
    }
    slot.number.store(++announced_, std::memory_order_release);
  }
  return Push() || announced_ + delivered_ != before;
}

bool LocalLink::AdvanceReceives() {
  if (in_->sender_closed.load(std::memory_order_relaxed)) return false;
  const uint64_t before = received_;
  Progress large = Progress::kNone;
  while (!receives_.empty() && large == Progress::kNone) {
    Lane::Slot& slot = in_->slots[received_ % Lane::kSlots];
    if (slot.number.load(std::memory_order_acquire) != received_ + 1) break;
    // Read once, since another process could change them between a check and a use.
    const size_t bytes = std::atomic_ref(slot.bytes).load(std::memory_order_relaxed);
    const size_t length = std::atomic_ref(slot.whole_length).load(std::memory_order_relaxed);
    const Transfer<CpuBuffer>& transfer = *receives_.front();
    const bool matches = length == transfer.whole_length;
    if (matches && bytes != transfer.buffer.length) {
      Fail(Reason::kMalformed, "the peer cuts its transfers into other pieces");
    }
    auto* to = static_cast<std::byte*>(matches ? transfer.buffer.data : nullptr);
    if (IsLarge(bytes)) {
      large = Pull(slot, to, bytes);
      if (large != Progress::kAll) break;
    } else if (to != nullptr) {
      std::memcpy(to, slot.data.data(), bytes);
    }
    if (!matches) slot.peer_length = transfer.whole_length;
    FinishOldest(receives_, length);
    ++received_;
  }
  if (received_ == before) return large != Progress::kNone;
  in_->received.store(received_, std::memory_order_release);
  return true;
}

void LocalLink::CopyPiece(std::byte* to, const std::byte* from, size_t bytes, size_t whole_bytes) {
  if (!cpu::BypassesCache(static_cast<int64_t>(whole_bytes))) {
    std::memcpy(to, from, bytes);
    return;
  }
  cpu::StreamBytes(to, from, static_cast<int64_t>(bytes));
  cpu::FinishStreaming();
}

}  // namespace loden::channel
