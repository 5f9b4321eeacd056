#include "loden/memory/allocators/system_allocator.h"

#include "loden/core/arithmetic.h"
#include "loden/core/backend.h"

namespace loden {

std::unique_ptr<VirtualRange> SystemAllocator::ReserveAddresses(size_t bytes) {
  if (space().kind() == MemoryKind::kPinned) return nullptr;
  return place().backend().ReserveAddresses(place().device(), bytes);
}

DirectAllocator::Grant SystemAllocator::Obtain(size_t bytes, size_t alignment,
                                               const Stream& /*stream*/) {
  Backend* backend = &space().owner().backend();
  const int device = space().owner().device();
  const MemoryKind kind = space().kind();
  const size_t padded = bytes + AlignmentSlack(alignment, kBackendAlignment);
  void* block = backend->Allocate(device, kind, padded);
  if (block == nullptr) return {};
  return {AlignUp(block, alignment), [=] { backend->Free(device, kind, block, padded); }};
}

}  // namespace loden
