#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "loden/framework/channel/descriptor.h"
#include "loden/framework/channel/link.h"

namespace loden::channel {

// Processors fetch cache lines in pairs.
inline constexpr size_t kApart = 128;

// One direction of a link, in memory that both ends see. The sender makes it.
struct Lane {
  static constexpr uint64_t kSlots = 64;
  static constexpr size_t kInlineBytes = 96;

  // Announces one transfer, and holds all of a small one.
  struct alignas(kApart) Slot {
    std::atomic<uint64_t> number;  // Counts from 1, and is written last.
    uint64_t bytes;
    uint64_t whole_length;
    uint64_t peer_length;  // The receiver writes it only if it differs.
    std::array<std::byte, kInlineBytes> data;
  };

  std::array<Slot, kSlots> slots;
  alignas(kApart) std::atomic<uint64_t> received;
  alignas(kApart) std::atomic<bool> sender_sleeps;
  std::atomic<bool> sender_closed;
};

// What the links within one host share: the matching of transfers, and the small ones. It makes no
// system call unless the peer is asleep.
class LocalLink : public Link<CpuBuffer> {
 public:
  ~LocalLink() override { out_->sender_closed = true; }

  bool Advance() final;
  void Watch(Wakeups& wakeups) final;

 protected:
  enum class Progress : uint8_t { kNone, kSome, kAll };

  LocalLink(std::shared_ptr<Lane> out, std::shared_ptr<Lane> in, Bell own_bell, Bell peer_bell)
      : out_(std::move(out)),
        in_(std::move(in)),
        own_bell_(std::move(own_bell)),
        peer_bell_(std::move(peer_bell)) {}

  static bool IsLarge(size_t bytes) { return bytes > Lane::kInlineBytes; }

  // The sender's work on the large transfers numbered from `delivered_` up to `announced_`.
  virtual bool Push() = 0;
  // The receiver's on the oldest. If `to` is null, the bytes are to be dropped.
  virtual Progress Pull(const Lane::Slot& slot, std::byte* to, size_t bytes) = 0;

  void WakePeer();

  // Copies part of a transfer of `whole_bytes`, past the cache if it would not stay there.
  static void CopyPiece(std::byte* to, const std::byte* from, size_t bytes, size_t whole_bytes);

  const std::shared_ptr<Lane> out_;
  const std::shared_ptr<Lane> in_;
  uint64_t announced_ = 0;
  uint64_t delivered_ = 0;

 private:
  bool AdvanceSends();
  bool AdvanceReceives();

  const Bell own_bell_;
  const Bell peer_bell_;
  uint64_t received_ = 0;
};

}  // namespace loden::channel
