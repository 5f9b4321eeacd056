#include "loden/memory/storage.h"

#include "loden/memory/copy.h"

namespace loden {

void Storage::Grow(size_t bytes, Allocator& allocator, const Stream& stream) {
  if (bytes <= size()) return;
  LODEN_REQUIRE(!read_only_, kFailedPrecondition, "cannot grow read-only memory");
  LODEN_REQUIRE(!allocation_ || allocator.place() == place(), kInvalidArgument, "memory on ",
                place(), " cannot grow with an allocator for ", allocator.place());
  std::shared_ptr<Allocation> larger = allocator.Allocate(bytes, kDefaultAlignment, stream);
  if (allocation_) CopyBytes(stream, *larger, 0, *allocation_, 0, size());
  allocation_ = std::move(larger);
}

}  // namespace loden
