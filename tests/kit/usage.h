#pragma once

// What a stretch of code costs, besides time.
//
//   const Usage usage = Measure(ctx(), [&](const Context& ctx) { Swish(ctx, x); });
//   EXPECT_THAT(usage, AllOf(Allocations(1), NoTransfers(), NoLeaks()));

#include <gmock/gmock.h>

#include <cstdint>
#include <iosfwd>

#include "loden/core/function_ref.h"
#include "loden/framework/context.h"

namespace loden::test {

struct Usage {
  // From the Context's allocator, in bytes as they were requested.
  int64_t allocations;
  int64_t peak_bytes;
  int64_t leaks;  // Allocations that are alive at the end.
  int64_t leaked_bytes;
  // Between the host and any device, by any thread.
  int64_t uploads;
  int64_t uploaded_bytes;
  int64_t downloads;
  int64_t downloaded_bytes;
};
std::ostream& operator<<(std::ostream& out, const Usage& usage);

// Runs `body` with a Context that is `ctx` but for counting, and waits for its work. What outlives
// the body counts as a leak, and so does the device's copy of a LoD that it was the first to use.
Usage Measure(const Context& ctx, FunctionRef<void(const Context&)> body);

// Each takes a number or a matcher: Allocations(1), PeakBytes(Le(4096)).
testing::Matcher<Usage> Allocations(const testing::Matcher<int64_t>& count);
testing::Matcher<Usage> PeakBytes(const testing::Matcher<int64_t>& bytes);
testing::Matcher<Usage> Uploads(const testing::Matcher<int64_t>& count);
testing::Matcher<Usage> Downloads(const testing::Matcher<int64_t>& count);
testing::Matcher<Usage> NoTransfers();
testing::Matcher<Usage> NoLeaks();

}  // namespace loden::test
