#include "loden/memory/caching/segment.h"

#include <algorithm>
#include <utility>

#include "loden/core/arithmetic.h"

namespace loden::internal {

Segment::Segment(std::shared_ptr<Allocation> allocation, const ReuseMonitor& monitor)
    : allocation_(std::move(allocation)),
      data_(static_cast<std::byte*>(allocation_->UnorderedData())),
      size_(allocation_->size()),
      monitor_(monitor),
      backed_pages_(0),
      backed_bytes_(size_),
      backed_up_to_(end()) {
  monitor_.Released(data_, size_);
  monitor_.Poison(data_, size_);
}

Segment::Segment(std::unique_ptr<VirtualRange> range, size_t bytes, const ReuseMonitor& monitor)
    : range_(std::move(range)),
      data_(range_->data()),
      size_(bytes),
      monitor_(monitor),
      backed_pages_(bytes / kPageBytes),
      backed_bytes_(0),
      backed_up_to_(data_) {}

Segment::~Segment() {
  if (!paged()) {
    monitor_.Acquired(data_, size_, /*for_host=*/false);  // As the upstream handed it over.
    return;
  }
  ForEachRun(0, size_ / kPageBytes, true,
             [&](size_t offset, size_t bytes) { Decommit(offset, bytes); });
}

template <typename Visit>
void Segment::ForEachRun(size_t first, size_t last, bool backed, const Visit& visit) const {
  for (size_t page = backed_pages_.Find(first, last, backed); page < last;) {
    const size_t run_end = backed_pages_.Find(page, last, !backed);
    visit(page * kPageBytes, (run_end - page) * kPageBytes);
    page = backed_pages_.Find(run_end, last, backed);
  }
}

size_t Segment::MissingBytes(const std::byte* data, size_t bytes) const {
  if (!paged()) return 0;
  const size_t offset = data - data_;
  size_t missing = 0;
  ForEachRun(offset / kPageBytes, CeilDiv(offset + bytes, kPageBytes), false,
             [&](size_t /*offset*/, size_t run) { missing += run; });
  return missing;
}

bool Segment::Back(const Block& block) {
  if (!paged()) return true;
  const size_t begin = block.data - data_;
  bool whole = true;
  ForEachRun(begin / kPageBytes, CeilDiv(begin + block.size, kPageBytes), false,
             [&](size_t offset, size_t bytes) {
               whole = whole && range_->Commit(offset, bytes);
               if (!whole) return;
               backed_pages_.Set(offset / kPageBytes, (offset + bytes) / kPageBytes, true);
               backed_bytes_ += bytes;
               monitor_.Released(data_ + offset, bytes);
               monitor_.Poison(data_ + offset, bytes);
             });
  const size_t solid_pages = (backed_up_to_ - data_) / kPageBytes;
  backed_up_to_ = data_ + backed_pages_.Find(solid_pages, size_ / kPageBytes, false) * kPageBytes;
  return whole;
}

void Segment::Unback(const Block& block, size_t wanted) {
  if (!paged()) return;
  const size_t first = CeilDiv<size_t>(block.data - data_, kPageBytes);
  std::vector<std::pair<size_t, size_t>> runs;
  ForEachRun(first, (block.end() - data_) / kPageBytes, true,
             [&](size_t offset, size_t bytes) { runs.emplace_back(offset, bytes); });
  for (; !runs.empty() && wanted > 0; runs.pop_back()) {
    const auto [offset, bytes] = runs.back();
    const size_t cut = wanted < bytes ? RoundUp(wanted, kPageBytes) : bytes;
    Decommit(offset + bytes - cut, cut);
    wanted -= std::min(wanted, cut);
  }
}

void Segment::Decommit(size_t offset, size_t bytes) {
  monitor_.Unpoison(data_ + offset, bytes);
  range_->Decommit(offset, bytes);
  backed_pages_.Set(offset / kPageBytes, (offset + bytes) / kPageBytes, false);
  backed_bytes_ -= bytes;
  backed_up_to_ = std::min<const std::byte*>(backed_up_to_, data_ + offset);
}

}  // namespace loden::internal
