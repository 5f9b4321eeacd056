#include "loden/tests/kit/usage.h"

#include <memory>
#include <ostream>

#include "loden/memory/allocators/limit_allocator.h"
#include "loden/memory/copy.h"

namespace loden::test {
namespace {

// Shares what the Context holds, and keeps it alive.
template <typename T>
std::shared_ptr<T> Share(const Context& ctx, T& part) {
  return {std::make_shared<Context>(ctx), &part};
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const Usage& usage) {
  return out << "allocations: " << usage.allocations << " (at most " << usage.peak_bytes
             << " B at once), leaks: " << usage.leaks << " (" << usage.leaked_bytes
             << " B), uploads: " << usage.uploads << " (" << usage.uploaded_bytes
             << " B), downloads: " << usage.downloads << " (" << usage.downloaded_bytes << " B)";
}

Usage Measure(const Context& ctx, FunctionRef<void(const Context&)> body) {
  const auto counter = std::make_shared<LimitAllocator>(Share(ctx, ctx.allocator()));
  const TransferCounts before = CountTransfers();
  body(Context(ctx.place(), {ctx.stream(), counter, Share(ctx, ctx.thread_pool())}));
  ctx.Synchronize();
  const TransferCounts after = CountTransfers();
  const AllocatorStats stats = counter->Stats();
  return {.allocations = static_cast<int64_t>(stats.allocations),
          .peak_bytes = static_cast<int64_t>(stats.peak_allocated_bytes),
          .leaks = static_cast<int64_t>(stats.live_allocations),
          .leaked_bytes = static_cast<int64_t>(stats.allocated_bytes),
          .uploads = after.uploads - before.uploads,
          .uploaded_bytes = after.uploaded_bytes - before.uploaded_bytes,
          .downloads = after.downloads - before.downloads,
          .downloaded_bytes = after.downloaded_bytes - before.downloaded_bytes};
}

testing::Matcher<Usage> Allocations(const testing::Matcher<int64_t>& count) {
  return testing::Field("allocations", &Usage::allocations, count);
}

testing::Matcher<Usage> PeakBytes(const testing::Matcher<int64_t>& bytes) {
  return testing::Field("peak_bytes", &Usage::peak_bytes, bytes);
}

testing::Matcher<Usage> Uploads(const testing::Matcher<int64_t>& count) {
  return testing::Field("uploads", &Usage::uploads, count);
}

testing::Matcher<Usage> Downloads(const testing::Matcher<int64_t>& count) {
  return testing::Field("downloads", &Usage::downloads, count);
}

testing::Matcher<Usage> NoTransfers() { return testing::AllOf(Uploads(0), Downloads(0)); }

testing::Matcher<Usage> NoLeaks() { return testing::Field("leaks", &Usage::leaks, testing::Eq(0)); }

}  // namespace loden::test
