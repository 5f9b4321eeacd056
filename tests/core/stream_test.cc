#include "loden/core/stream.h"

#include <gtest/gtest.h>

#include <atomic>
#include <optional>
#include <set>
#include <stdexcept>

#include "loden/core/fence.h"
#include "loden/tests/core/support.h"
#include "loden/tests/kit/errors.h"

namespace loden::test {
namespace {

void Fail(const Stream& stream, const char* message = "bad input") {
  stream.Enqueue([message] { Throw(ErrorCode::kInvalidArgument, message); });
}

// Streams that are dropped are recycled when others are made.
void RecycleStreams() {
  for (int turn = 0; turn < 100; ++turn) Stream::Create(Sim());
}

class Streams : public testing::Test {
 protected:
  const Stream a_ = Stream::Create(Sim(0));
  const Stream b_ = Stream::Create(Sim(1));
  const Stream c_ = Stream::Create(Sim(1));
};

TEST_F(Streams, TheHostsRunsItsWorkAtOnce) {
  const Stream host = Stream::Create(Place());
  EXPECT_EQ(host, Stream());
  EXPECT_THROW(Fail(host), Error);
  EXPECT_TRUE(host.Record().IsDone());
  LODEN_EXPECT_ERROR(host.MakeIndexReporter(), kInvalidArgument, "at once");
}

TEST_F(Streams, EachPlaceHasOneDefault) {
  std::atomic<StreamId> ids[2];
  OnThreads(2, [&](int thread) { ids[thread] = Stream::Default(Sim(2)).id(); });
  EXPECT_EQ(ids[0], ids[1]);
  EXPECT_EQ(Stream::Default(Sim(1)).place(), Sim(1));
}

TEST_F(Streams, AnEventIsAPointInOne) {
  const Event before = a_.Record();
  sim::Gate gate(a_);
  const Event after = a_.Record();
  before.Synchronize();
  b_.Wait(after);
  EXPECT_EQ(after.stream(), a_.id());
  EXPECT_FALSE(after.IsDone());
  EXPECT_FALSE(b_.Record().IsDone());
  gate.Open();
  b_.Synchronize();
  EXPECT_TRUE(after.IsDone());
}

TEST_F(Streams, ADroppedOneFinishesItsWorkAndCanStillBeAwaited) {
  bool ran = false;
  std::optional<Stream> stream = Stream::Create(Sim());
  const StreamId id = stream->id();
  sim::Gate gate(*stream);
  stream->Enqueue([&] { ran = true; });
  stream.reset();
  RecycleStreams();
  EXPECT_FALSE(Event::After(id).IsDone());
  gate.Open();
  Event::After(id).Synchronize();
  EXPECT_TRUE(ran);
}

TEST_F(Streams, HandlesAreReusedButIdsAreNot) {
  std::set<void*> handles;
  std::set<StreamId> ids;
  for (int turn = 0; turn < 200; ++turn) {
    const Stream stream = Stream::Create(Sim());
    handles.insert(stream.native().handle);
    ids.insert(stream.id());
  }
  EXPECT_LT(handles.size(), 20);
  EXPECT_EQ(ids.size(), 200);
}

TEST_F(Streams, AnAdoptedOneIsNeverReused) {
  const NativeStream native = Sim().backend().CreateStream(0);
  const StreamId id = Stream::Adopt(Sim(), native.handle).id();
  for (int turn = 0; turn < 100; ++turn) {
    EXPECT_NE(Stream::Create(Sim()).native().handle, native.handle);
  }
  Sim().backend().DestroyStream(native);
  EXPECT_TRUE(Event::After(id).IsDone());
}

TEST_F(Streams, TheFirstFailureIsThrownOnceAndLaterWorkRuns) {
  bool ran = false;
  Fail(a_, "first");
  Fail(a_, "second");
  a_.Enqueue([&] { ran = true; });
  LODEN_EXPECT_ERROR(a_.Synchronize(), kInvalidArgument, "first");
  EXPECT_TRUE(ran);
  EXPECT_NO_THROW(a_.Synchronize());
}

TEST_F(Streams, AFailureFollowsWaitsForResultsButNotForReuse) {
  const Stream reuser = Stream::Create(Sim());
  Fail(a_);
  reuser.WaitForReuse(a_.Record());
  b_.Wait(a_.Record());
  c_.Wait(b_.Record());
  EXPECT_NO_THROW(reuser.Synchronize());
  EXPECT_NO_THROW(c_.Record().Drain());
  EXPECT_THROW(c_.Record().Synchronize(), Error);
  EXPECT_NO_THROW(a_.Synchronize());
}

TEST_F(Streams, AFailureOutlivesItsStream) {
  std::optional<Stream> stream = Stream::Create(Sim());
  const StreamId id = stream->id();
  Fail(*stream);
  stream->Record().Drain();
  stream.reset();
  RecycleStreams();
  EXPECT_THROW(Event::After(id).Synchronize(), Error);
}

TEST_F(Streams, AFailureCanBePolledAfterANativeSync) {
  a_.Enqueue([reporter = a_.MakeIndexReporter()] {
    reporter.Report("gather", 7, 5);
    reporter.Report("scatter", 8, 5);
  });
  Sim().backend().Synchronize(a_.native());
  LODEN_EXPECT_ERROR(a_.ThrowIfFailed(), kOutOfRange, "gather: index 7 is out of range for 5 rows");
  EXPECT_NO_THROW(a_.ThrowIfFailed());
}

TEST_F(Streams, AFailureIsLeftForThoseWhoComeAfterIt) {
  const Stream earlier_consumer = Stream::Create(Sim());
  a_.Enqueue([] {});
  const Event before = a_.Record();
  earlier_consumer.Wait(before);
  Fail(a_);
  a_.Enqueue([reporter = a_.MakeIndexReporter()] { reporter.Report("gather", 7, 5); });
  a_.Record().Drain();

  EXPECT_NO_THROW(before.Synchronize());
  EXPECT_NO_THROW(earlier_consumer.Synchronize());
  EXPECT_THROW(a_.Synchronize(), Error);
  EXPECT_NO_THROW(a_.Synchronize());
}

TEST_F(Streams, AWaitThatThrowsLeavesLaterFailures) {
  const auto fail_at = [&](int64_t index) {
    a_.Enqueue([index, reporter = a_.MakeIndexReporter()] { reporter.Report("gather", index, 5); });
    Fail(a_);
    return a_.Record();
  };
  const Event first = fail_at(9);
  const Event second = fail_at(7);
  Fail(a_);
  a_.Record().Drain();

  LODEN_EXPECT_ERROR(first.Synchronize(), kOutOfRange, "index 9");
  LODEN_EXPECT_ERROR(second.Synchronize(), kOutOfRange, "index 7");
  EXPECT_THROW(a_.Synchronize(), Error);
  EXPECT_NO_THROW(a_.Synchronize());
}

TEST_F(Streams, MetaSkipsItsWork) {
  const Stream meta = Stream::Create(Place("meta"));
  Fail(meta);
  meta.Wait(a_.Record());
  EXPECT_NO_THROW(meta.Synchronize());
  char byte = 0;
  LODEN_EXPECT_ERROR(
      meta.place().backend().Copy(meta.native(), &byte, Place(), nullptr, meta.place(), 1),
      kDataDependent, "no values");
}

TEST_F(Streams, OneBlockedCleanUpDoesNotHoldUpAnother) {
  std::atomic<int> ran = 0;
  sim::Gate first(a_);
  sim::Gate second(b_);
  for (const Stream& stream : {a_, b_, Stream()}) {
    Fence fence;
    fence.Add(stream.Record());
    RunAfter(fence, [&] { ++ran; });
  }
  EXPECT_EQ(ran, 1);
  second.Open();
  EXPECT_TRUE(Eventually([&] { return ran == 2; }));
  first.Open();
  FinishFencedTasks();
  EXPECT_TRUE(Eventually([&] { return ran == 3; }));
}

}  // namespace
}  // namespace loden::test
