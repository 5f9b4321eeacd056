#include "loden/memory/allocators/direct_allocator.h"

#include <algorithm>

#include "loden/core/arithmetic.h"
#include "loden/core/error.h"
#include "loden/core/janitor.h"
#include "loden/memory/recording.h"

namespace loden {

void DirectAllocator::Release() { FinishFencedTasks(); }

std::shared_ptr<Allocation> DirectAllocator::DoAllocate(size_t bytes, size_t alignment,
                                                        const Stream& stream) {
  if (const auto* recording = internal::Recording::Of(stream.id()))
    return recording->Allocate(*this, bytes, alignment);
  Grant grant = Obtain(std::max<size_t>(bytes, 1), alignment, stream);
  if (grant.data == nullptr) {
    Release();
    grant = Obtain(std::max<size_t>(bytes, 1), alignment, stream);
  }
  if (grant.data == nullptr) ThrowOutOfMemory(bytes);
  try {
    LODEN_REQUIRE(AlignUp(grant.data, alignment) == grant.data, kInvalidArgument,
                  "the allocate function returned ", grant.data, " for an alignment of ",
                  alignment);
    auto allocation =
        WrapMemory(grant.data, bytes, space(), stream, [free = grant.free, usage = usage_, bytes] {
          free();
          usage->Remove(bytes);
        });
    usage_->TryAdd(bytes);
    return allocation;
  } catch (...) {
    grant.free();
    throw;
  }
}

}  // namespace loden
