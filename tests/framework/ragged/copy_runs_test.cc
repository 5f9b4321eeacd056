#include "loden/framework/patterns/copy_runs.h"

#include <cstring>
#include <random>

#include "loden/framework/patterns/cpu/runs.h"
#include "loden/tests/kit/kit.h"

namespace loden::test {
namespace {

// The host's compiler builds this file's functors, so they cannot run on CUDA. The stock operators'
// tests cover that.
#define LODEN_SKIP_ON_CUDA() \
  if (GetParam() == "cuda") GTEST_SKIP() << "these functors are not built for CUDA"

using Bytes = std::vector<uint8_t>;

struct Listed {
  RowRun operator()(int64_t run) const { return runs[run]; }

  const RowRun* runs;
};

struct Problem {
  int64_t row_bytes;
  int64_t step;
  int64_t bytes;    // At least, of the result.
  int64_t longest;  // Of the runs.
  bool fills;
};

// Random runs from two sources, many of which touch a source's first or last row.
void Check(const Context& ctx, const Problem& problem) {
  const auto [row_bytes, step, bytes, longest, fills] = problem;
  SCOPED_TRACE(StrCat("rows of ", row_bytes, ", step ", step, ", runs of up to ", longest));
  std::mt19937_64 random(row_bytes + longest);
  const auto below = [&](int64_t bound) { return static_cast<int64_t>(random() % bound); };
  const int64_t height = longest * std::max<int64_t>(std::abs(step), 1) + 40;
  std::vector<Bytes> contents(2, Bytes(height * row_bytes));
  std::vector<DenseTensor> sources;
  for (Bytes& content : contents) {
    for (uint8_t& byte : content) byte = random();
    sources.push_back(To(ctx, FromVector(content, {height, row_bytes})));
  }

  MixedVector<int64_t> offsets = {0};
  MixedVector<RowRun> runs;
  Bytes expected;
  int64_t rows = 0;
  while (rows * row_bytes < bytes) {
    const int64_t length = below(longest + 1);
    RowRun run{.count = length, .source = below(2)};
    if (fills) {
      run.lead = below(length + 1) / 2;
      run.count = below(length - run.lead + 1);
    }
    const int64_t reach = (run.count - 1) * step;
    run.first =
        run.count == 0 ? -1'000'000 : below(height - std::abs(reach)) - std::min<int64_t>(reach, 0);
    expected.resize((rows + length) * row_bytes, 7);
    for (int64_t i = 0; i < run.count; ++i) {
      std::memcpy(&expected[(rows + run.lead + i) * row_bytes],
                  &contents[run.source][(run.first + i * step) * row_bytes], row_bytes);
    }
    runs.push_back(run);
    offsets.push_back(rows += length);
  }

  Launch launch(ctx);
  const DenseTensor result =
      CopyRuns(launch, sources, {launch.Read(offsets), std::ssize(runs), longest},
               {rows, row_bytes}, Listed{launch.Read(runs)}, {.step = step, .fill = 7});
  const Bytes actual = ToVector<uint8_t>(result);
  EXPECT_TRUE(actual == expected) << "from byte "
                                  << std::ranges::mismatch(actual, expected).in1 - actual.begin();
}

LODEN_TEST(CopyRuns, TakesAnyStepAndRowSize) {
  LODEN_SKIP_ON_CUDA();
  for (const int64_t row_bytes : {1, 2, 3, 4, 8, 12, 16, 64, 100, 2100}) {
    for (const int64_t step : {1, 0, -1, 3}) {
      for (const int64_t longest : {1, 3, 90}) {
        for (const bool fills : {false, true})
          Check(ctx(), {row_bytes, step, 5000, longest, fills});
      }
    }
  }
}

LODEN_TEST(CopyRuns, WritesALargeResultPastTheCache) {
  if (!ctx().place().is_cpu()) GTEST_SKIP() << "only the CPU does";
  constexpr int64_t kBytes = 17 << 20;
  ASSERT_TRUE(cpu::BypassesCache(kBytes));
  const Context threaded(Place(), {.thread_pool = MakeThreadPool(3)});
  for (const Problem& problem : std::vector<Problem>{{12, 1, kBytes, 120, true},
                                                     {8, -1, kBytes, 200, false},
                                                     {8, 0, kBytes, 400'000, true},
                                                     {68, -1, kBytes, 9, true}}) {
    Check(threaded, problem);
  }
}

TEST(CopyRuns, SharesOneHugeRunBetweenThreads) {
  const auto pool = std::make_shared<CountingPool>();
  const Context ctx(Place(), {.thread_pool = pool});
  const RowRun run;
  Launch launch(ctx);
  const DenseTensor result = CopyRuns(launch, FromVector<float>({3}), {nullptr, 1, 1 << 20},
                                      {1 << 20}, Listed{&run}, {.step = 0});
  EXPECT_GT(pool->TakeCount(), 0);
  EXPECT_THAT(result, TensorEq(Doubles(1 << 20, 3)));
}

LODEN_TEST(CopyRuns, FillsWithAValueOfTheWidestType) {
  LODEN_SKIP_ON_CUDA();
  const MixedVector<RowRun> runs = {{.count = 1, .lead = 5}};
  const DenseTensor source = To(ctx(), FromVector<Complex128>({{1, 2}}));
  Launch launch(ctx());
  std::vector<Complex128> expected(7, 3);
  expected[5] = {1, 2};
  EXPECT_EQ(ToVector<Complex128>(CopyRuns(launch, source, {nullptr, 1, 7}, {7},
                                          Listed{launch.Read(runs)}, {.fill = 3})),
            expected);
}

struct FromTwiceTheSegment {
  RowRun operator()(int64_t segment, int64_t position) const { return {2 * segment, position}; }
};

LODEN_TEST(CopyRunPerEntry, GivesEachEntryItsSegmentAndPosition) {
  LODEN_SKIP_ON_CUDA();
  const MixedVector<int64_t> offsets = {0, 2, 2, 5};
  const DenseTensor source = TensorOf(ctx(), Iota(6));
  Launch launch(ctx());
  const EntryRuns runs{{launch.Read(offsets), 3, 3}, 2, 1};
  EXPECT_THAT(CopyRunPerEntry(launch, source, runs, {4, 2}, FromTwiceTheSegment(), {.fill = 9}),
              TensorEq({0, 9, 9, 9, 4, 9, 4, 5}));
}

}  // namespace
}  // namespace loden::test
