#include "loden/memory/allocator.h"

#include <iomanip>
#include <utility>

#include "loden/core/error.h"

namespace loden {
namespace {

MemorySpace SpaceOf(const Allocator* upstream) {
  LODEN_REQUIRE(upstream != nullptr, kInvalidArgument, "the allocator to wrap is null");
  return upstream->space();
}

}  // namespace

void Allocator::ThrowBadRequest(size_t bytes, size_t alignment) {
  LODEN_REQUIRE(bytes <= kMaxAllocationBytes, kOutOfRange, bytes,
                " bytes are above the limit of 2^62 for one allocation");
  Throw(ErrorCode::kInvalidArgument, "alignment ", alignment, " is not a power of two up to 2^30");
}

void Allocator::ThrowOutOfMemory(size_t bytes, std::string_view detail) const {
  const AllocatorStats stats = Stats();
  const size_t cached =
      stats.reserved_bytes - std::min(stats.reserved_bytes, stats.allocated_bytes);
  throw OutOfMemory(StrCat("out of memory on ", space_, ": asked for ", FormatBytes(bytes),
                           " with ", FormatBytes(stats.allocated_bytes), " in use and ",
                           FormatBytes(cached), " cached", detail.empty() ? "" : "; ", detail));
}

AllocatorWrapper::AllocatorWrapper(std::shared_ptr<Allocator> upstream)
    : Allocator(SpaceOf(upstream.get())), upstream_(std::move(upstream)) {}

std::string FormatBytes(size_t bytes) {
  if (bytes < 1024) return StrCat(bytes, " B");
  const int power = static_cast<int>(std::bit_width(bytes) - 1) / 10;
  const double amount = static_cast<double>(bytes) / static_cast<double>(size_t{1} << (10 * power));
  return StrCat(std::fixed, std::setprecision(1), amount, ' ', "KMGTPE"[power - 1], "iB");
}

}  // namespace loden
