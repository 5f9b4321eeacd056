#pragma once

#include <memory>

#include "loden/core/fork.h"
#include "loden/memory/allocator.h"

namespace loden {

// Bumps a pointer through one large block, for the temporaries of a step. Freeing gives nothing
// back until Reset. Once the block has grown to fit a step, equal steps get equal addresses and
// never reach the upstream.
class ArenaAllocator final : public AllocatorWrapper {
 public:
  explicit ArenaAllocator(std::shared_ptr<Allocator> upstream, size_t initial_bytes = 1 << 20);

  // Starts the next step. An allocation that is still alive stays valid: its block is left to it,
  // and the arena takes another.
  void Reset();

  AllocatorStats Stats() const override;
  void Release() override;

 private:
  class Chunk;
  struct Usage;

  std::shared_ptr<Allocation> DoAllocate(size_t bytes, size_t alignment,
                                         const Stream& stream) override;

  ForkSafeMutex mutex_;
  std::shared_ptr<Usage> usage_;
  std::shared_ptr<Chunk> chunk_;
  size_t chunk_bytes_;     // For the next chunk.
  size_t step_bytes_ = 0;  // What one chunk would need to hold this step so far.
};

}  // namespace loden
