// What a back end that captures graphs must do, and what the layers above it refuse.

#include "loden/framework/graph.h"

#include <gmock/gmock.h>

#include "loden/core/backend_extensions.h"
#include "loden/core/capture.h"
#include "loden/framework/creation.h"
#include "loden/framework/patterns/indices.h"
#include "loden/memory/allocators/arena_allocator.h"
#include "loden/memory/allocators/debug_allocator.h"
#include "loden/memory/allocators/driver_pool_allocator.h"
#include "loden/memory/allocators/limit_allocator.h"
#include "loden/memory/default_allocator.h"
#include "loden/tests/kit/errors.h"
#include "loden/tests/kit/places.h"
#include "loden/tests/memory/support.h"

namespace loden::test {
namespace {

using testing::ElementsAre;
using Floats = std::vector<float>;

class AnyGraph : public OnEveryBackend {
 protected:
  void SetUp() override {
    OnEveryBackend::SetUp();
    if (IsSkipped()) return;
    ctx_ = Context(place()).WithNewStream();
    x_ = To(ctx_, FromVector(Floats{1.5, 2.5}));
  }

  // Two kernels, with a temporary between them.
  DenseTensor Truncated(const Context& on) const {
    return Cast(on, Cast(on, x_, DataType::kInt32), DataType::kFloat32);
  }

  DenseTensor Pinned(const Shape& shape) const {
    return Empty(Context(Place(), {.allocator = PinnedAllocator(place())}), shape);
  }

  // As an embedder would capture.
  std::unique_ptr<NativeGraph> CaptureNatively(const std::function<void()>& step) const {
    ctx_.Synchronize();
    GraphCapturer& capturer = *ExtensionOf<GraphCapturer>(place());
    capturer.BeginCapture(ctx_.stream().native());
    EXPECT_NO_THROW(step());
    return capturer.EndCapture(ctx_.stream().native());
  }

  void ExpectRefusals(const Context& on) const {
    const DenseTensor y = Truncated(on);
    const DenseTensor pageable = FromVector(Floats{1, 2});
    MixedVector<int64_t> vector(2);
    EXPECT_TRUE(IsCapturing(on.stream()));
    EXPECT_FALSE(on.stream().Record().IsDone());
    LODEN_EXPECT_ERROR(on.Synchronize(), kFailedPrecondition, "cannot capture Synchronize");
    LODEN_EXPECT_ERROR(on.stream().Record().Synchronize(), kFailedPrecondition, "a wait for");
    LODEN_EXPECT_ERROR(ToVector<float>(y), kFailedPrecondition, "a wait for its work");
    LODEN_EXPECT_ERROR(Clone(on.WithNewStream(), y), kFailedPrecondition, "a wait for its work");
    LODEN_EXPECT_ERROR(To(on, pageable), kFailedPrecondition, "upload from pageable");
    LODEN_EXPECT_ERROR(Copy(on, pageable, y), kFailedPrecondition, "download to pageable");
    LODEN_EXPECT_ERROR(Copy(on, Pinned({2}), pageable), kFailedPrecondition, "cannot capture");
    LODEN_EXPECT_ERROR(on.stream().Enqueue([] {}), kFailedPrecondition, "host code");
    LODEN_EXPECT_ERROR(vector.WriteOn(on), kFailedPrecondition, "MixedVector");
    LODEN_EXPECT_ERROR(Graph(on, [](const Context&) {}), kFailedPrecondition, "another");
  }

  Context ctx_;
  DenseTensor x_;
};
INSTANTIATE_TEST_SUITE_P(, AnyGraph, testing::Values("sim", "cuda"),
                         [](const auto& test) { return test.param; });

TEST_P(AnyGraph, RunsNothingUntilItIsReplayedAndThenReadsTheInputsAsTheyAre) {
  const DenseTensor y = Zeros(ctx_, {2});
  Graph graph(ctx_, [&](const Context& on) { Copy(on, y, Truncated(on)); });
  EXPECT_THAT(ToVector<float>(y), ElementsAre(0, 0));
  graph.Replay();
  EXPECT_THAT(ToVector<float>(y), ElementsAre(1, 2));
  Copy(ctx_, x_, FromVector(Floats{7.5, 8.5}));
  graph.Replay();
  EXPECT_THAT(ToVector<float>(y), ElementsAre(7, 8));
}

TEST_P(AnyGraph, IsOrderedWithOtherStreamsOnEveryAllocator) {
  const std::shared_ptr<Allocator> cache = Cache(place());
  const Context writer = ctx_.WithNewStream();
  const Context reader = ctx_.WithNewStream();
  for (const std::shared_ptr<Allocator>& allocator : std::vector<std::shared_ptr<Allocator>>{
           cache, System(place()), std::make_shared<ArenaAllocator>(cache),
           std::make_shared<DebugAllocator>(cache), std::make_shared<LimitAllocator>(cache, kMiB),
           std::make_shared<DriverPoolAllocator>(place())}) {
    DenseTensor y;
    Graph graph(Context(place(), {.stream = ctx_.stream(), .allocator = allocator}),
                [&](const Context& on) { y = Truncated(on); });
    Random random(1);
    std::vector<DenseTensor> seen;
    for (int turn = 0; turn < 8; ++turn) {
      const Context* contexts[] = {&writer, &ctx_, &reader};
      random.Pick(contexts)->stream().Enqueue(
          [] { std::this_thread::sleep_for(std::chrono::milliseconds(1)); });
      Copy(writer, x_, FromVector(Floats(2, static_cast<float>(turn))));
      graph.Replay();
      seen.push_back(Clone(reader, y));
    }
    for (int turn = 0; turn < 8; ++turn)
      EXPECT_THAT(ToVector<float>(seen[turn]), ElementsAre(turn, turn));
  }
}

TEST_P(AnyGraph, KeepsItsMemoryUntilItIsDestroyed) {
  const auto counted = std::make_shared<LimitAllocator>(DefaultAllocator(place()), kMiB);
  const Context ctx(place(), {.stream = ctx_.stream(), .allocator = counted});
  x_ = Clone(ctx, x_);
  DenseTensor y;
  {
    Graph graph(ctx, [&](const Context& on) { y = Truncated(on); });
    x_ = {};
    EXPECT_EQ(counted->Stats().live_allocations, 3);
    for (int reuse = 0; reuse < 3; ++reuse) Zeros(ctx, {2});
    graph.Replay();
  }
  EXPECT_THAT(ToVector<float>(y), ElementsAre(1, 2));
  EXPECT_EQ(counted->Stats().live_allocations, 1);
}

TEST_P(AnyGraph, CopiesPinnedMemoryAtEachReplay) {
  const DenseTensor in = Pinned({2});
  const DenseTensor out = Pinned({2});
  Graph graph(ctx_, [&](const Context& on) {
    Copy(on, x_, in);
    Copy(on, out, Truncated(on));
  });
  for (const float value : {3.0F, 4.0F}) {
    std::ranges::fill(in.HostWrite<float>(), value + 0.5F);
    graph.Replay();
    EXPECT_THAT(out.HostRead<float>(), ElementsAre(value, value));
  }
}

TEST_P(AnyGraph, EachReplayReportsItsOwnBadIndex) {
  const DenseTensor ids = To(ctx_, FromVector<int64_t>({9}));
  std::optional<Graph> graph(std::in_place, ctx_,
                             [&](const Context& on) { const Indices checked(on, ids, 5); });
  for (const int64_t id : {9, 1, 7}) {
    Copy(ctx_, ids, FromVector<int64_t>({id}));
    graph->Replay();
    if (id == 7) graph.reset();
    for (int opened = 0; opened < 8; ++opened) Stream::Create(place());  // Recycles dead streams.
    if (id >= 5) {
      LODEN_EXPECT_ERROR(ctx_.Synchronize(), kOutOfRange, StrCat("index ", id));
    }
    EXPECT_NO_THROW(ctx_.Synchronize());
  }
}

TEST_P(AnyGraph, RefusesWhatItCannotHoldAndGoesOn) {
  DenseTensor y;
  Graph graph(ctx_, [&](const Context& on) {
    ExpectRefusals(on);
    y = Truncated(on);
  });
  graph.Replay();
  EXPECT_THAT(ToVector<float>(y), ElementsAre(1, 2));
}

TEST_P(AnyGraph, IsReplayedByOtherThreadsDuringACaptureButNotByItsStep) {
  DenseTensor y;
  Graph first(ctx_, [&](const Context& on) { y = Truncated(on); });
  const Graph second(ctx_, [&](const Context& /*on*/) {
    LODEN_EXPECT_ERROR(first.Replay(), kFailedPrecondition, "the replay of another");
    std::jthread([&] { first.Replay(); }).join();
  });
  EXPECT_THAT(ToVector<float>(y), ElementsAre(1, 2));
}

TEST_P(AnyGraph, AStepThatThrowsLeavesEverythingUsable) {
  LODEN_EXPECT_ERROR(Graph(ctx_,
                           [&](const Context& on) {
                             Copy(on, x_, Truncated(on));
                             on.Synchronize();
                           }),
                     kFailedPrecondition, "Synchronize");
  EXPECT_THAT(ToVector<float>(x_), ElementsAre(1.5, 2.5));
  EXPECT_THAT(ToVector<float>(Truncated(ctx_.WithNewStream())), ElementsAre(1, 2));
}

TEST_P(AnyGraph, MayBeEmptyOrMoved) {
  Graph first(ctx_, [](const Context&) {});
  Graph second = std::move(first);
  second.Replay();
  ctx_.Synchronize();
  // NOLINTNEXTLINE(bugprone-use-after-move)
  LODEN_EXPECT_ERROR(first.Replay(), kFailedPrecondition, "moved");
  LODEN_EXPECT_ERROR(Graph(Context(), [](const Context&) {}), kInvalidArgument, "cannot capture");
}

TEST_P(AnyGraph, OtherThreadsMayAllocateWaitAndReleaseMeanwhile) {
  DenseTensor y;
  Graph graph(ctx_, [&](const Context& on) {
    y = Truncated(on);
    OnThreads(2, [&](int thread) {
      const auto allocator = thread == 0 ? Cache(place()) : System(place());
      const Context other(place(), {.stream = Stream::Create(place()), .allocator = allocator});
      EXPECT_NO_THROW({
        EXPECT_THAT(ToVector<float>(Truncated(other)), ElementsAre(1, 2));
        allocator->Release();
      });
    });
  });
  graph.Replay();
  EXPECT_THAT(ToVector<float>(y), ElementsAre(1, 2));
}

TEST_P(AnyGraph, AnEmbeddersCaptureSurvivesRefusalsAndInputsFromOtherStreams) {
  Copy(ctx_.WithNewStream(), x_, FromVector(Floats{5.5, 6.5}));
  ctx_ = Context(place(), {ctx_.stream(), std::make_shared<ArenaAllocator>(Cache(place()))});
  DenseTensor y;
  const auto graph = CaptureNatively([&] {
    ExpectRefusals(ctx_);
    y = Truncated(ctx_);
    LODEN_EXPECT_ERROR(Empty(ctx_, {1 << 20}), kFailedPrecondition, "arena's growth");
  });
  graph->Launch(ctx_.stream().native());
  EXPECT_THAT(ToVector<float>(y), ElementsAre(5, 6));
}

TEST_P(AnyGraph, MemoryThatIsDroppedDuringAnEmbeddersCaptureComesBackAfterIt) {
  const auto system = System(place());
  DenseTensor dropped = Zeros(Context(place(), {ctx_.stream(), system}), {2});
  CaptureNatively([&] {
    dropped = {};
    LODEN_EXPECT_ERROR(system->Release(), kFailedPrecondition, "a wait for its work");
  });
  system->Release();
  EXPECT_EQ(system->Stats().reserved_bytes, 0);
}

TEST(SimCapture, IsRuinedByWhatCudaForbids) {
  const Stream stream = Stream::Create(Sim());
  const Stream other = Stream::Create(Sim());
  const NativeStream native = stream.native();
  Backend& sim = Sim().backend();
  GraphCapturer& capturer = *ExtensionOf<GraphCapturer>(Sim());
  static const NativeEvent kEvent = sim.CreateEvent(0);
  const auto block = System(Sim())->Allocate(1);
  uint8_t pageable = 0;
  const auto recorded_on = [&](const Stream& on) {
    sim.Record(kEvent, on.native());
    return kEvent;
  };
  for (const std::function<void()>& misuse : std::vector<std::function<void()>>{
           [&] { sim.Synchronize(native); }, [&] { sim.Synchronize(recorded_on(stream)); },
           [&] { sim.IsDone(recorded_on(stream)); }, [&] { sim.Wait(native, recorded_on(other)); },
           [&] { sim.Wait(other.native(), recorded_on(stream)); },
           [&] { sim.Copy(native, block->UnorderedData(), Sim(), &pageable, Place(), 1); }}) {
    capturer.BeginCapture(native);
    LODEN_EXPECT_ERROR(misuse(), kDevice, "forbidden during capture");
    LODEN_EXPECT_ERROR(capturer.EndCapture(native), kDevice, "ruined");
    EXPECT_NO_THROW(stream.Synchronize());
  }
}

}  // namespace
}  // namespace loden::test
