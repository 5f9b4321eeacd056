// The checker must report every dropped wait that a program needs. Kernels here have empty bodies,
// so only the tests that copy have real races.

#include <gmock/gmock.h>

#include <array>
#include <bitset>

#include "loden/memory/allocators/arena_allocator.h"
#include "loden/memory/default_allocator.h"
#include "loden/memory/mixed_vector.h"
#include "loden/tests/memory/support.h"

namespace loden::test {
namespace {

constexpr int kActors = 5;  // The host, and two streams on each of two devices.
constexpr int kHost = 0;
constexpr int kBuffers = 3;
constexpr int kSteps = 24;
constexpr size_t kBytes = 64;

struct Step {
  bool ConflictsWith(const Step& other) const {
    return buffer == other.buffer && (access == Access::kWrite || other.access == Access::kWrite);
  }

  int actor;
  int buffer;
  Access access;
};
using Program = std::array<Step, kSteps>;

Program RandomProgram(uint64_t seed) {
  Random random(seed);
  Program program;
  for (Step& step : program) {
    step = {static_cast<int>(random.Below(kActors)), static_cast<int>(random.Below(kBuffers)),
            random.OneIn(2) ? Access::kWrite : Access::kRead};
  }
  return program;
}

// Before step `before`, its actor waits for step `after`.
struct Wait {
  int after;
  int before;
};

// One wait for each step's latest conflict on each other stream. Many are implied by others.
std::vector<Wait> ExplicitWaits(const Program& program) {
  std::vector<Wait> waits;
  for (int step = 0; step < kSteps; ++step) {
    std::bitset<kActors> covered;
    covered.set(kHost).set(program[step].actor);
    for (int earlier = step - 1; earlier >= 0; --earlier) {
      if (covered[program[earlier].actor] || !program[step].ConflictsWith(program[earlier]))
        continue;
      covered.set(program[earlier].actor);
      waits.push_back({earlier, step});
    }
  }
  return waits;
}

// By reachability in a graph, which shares nothing with the checker's vector clocks.
bool HasRace(const Program& program, const std::vector<Wait>& waits) {
  std::array<std::bitset<kSteps>, kSteps> comes_after;
  for (int step = 0; step < kSteps; ++step) {
    const auto follow = [&](int earlier) {
      (comes_after[step] |= comes_after[earlier]).set(earlier);
    };
    for (const Wait& wait : waits) {
      if (wait.before == step) follow(wait.after);
    }
    for (int earlier = 0; earlier < step; ++earlier) {
      const int actor = program[earlier].actor;
      if (actor == kHost || actor == program[step].actor) follow(earlier);
    }
    for (int earlier = 0; earlier < step; ++earlier) {
      if (program[step].ConflictsWith(program[earlier]) && !comes_after[step][earlier]) return true;
    }
  }
  return false;
}

class DroppedWait : public testing::Test {
 protected:
  using Buffers = std::array<std::shared_ptr<Allocation>, kBuffers>;

  // Whether `run` is reported when its Nth wait is dropped. Zero drops none.
  bool IsReported(int64_t wait, const std::function<void(Buffers&, sim::ScopedOptions&)>& run) {
    Buffers buffers;
    for (auto& buffer : buffers) buffer = PinnedAllocator(Sim())->Allocate(kBytes);
    FinishFencedTasks();  // Their waits would be counted.
    {
      sim::ScopedOptions options({.drop_wait = wait});
      run(buffers, options);
    }
    for (const Stream& stream : actors_) stream.Synchronize();
    const std::vector<std::string> reports = sim::TakeReports();
    EXPECT_THAT(reports, testing::Each(testing::StartsWith("unordered access")));
    return !reports.empty();
  }

  // For a program whose last wait is needed by construction.
  void ExpectLastWaitIsNeeded(const std::function<void(Buffers&)>& program) {
    int64_t waits = 0;
    const auto run = [&](Buffers& buffers, sim::ScopedOptions& options) {
      program(buffers);
      waits = options.waits();
    };
    // The first run also waits for other things than later ones do.
    for (int turn = 0; turn < 2; ++turn) EXPECT_FALSE(IsReported(0, run));
    EXPECT_TRUE(IsReported(waits, run));
  }

  void Touch(const Step& step, const void* data) const {
    if (step.actor == kHost) return ObserveHostAccess({data, kBytes, step.access});
    Launch(actors_[step.actor], "step", {{data, kBytes, step.access}});
  }

  const std::array<Stream, kActors> actors_ = {Stream(), Stream::Create(Sim(0)),
                                               Stream::Create(Sim(0)), Stream::Create(Sim(1)),
                                               Stream::Create(Sim(1))};
  const Stream& a_ = actors_[1];
  const Stream& b_ = actors_[2];
};

TEST_F(DroppedWait, AnExplicitOneIsReportedExactlyWhenAModelFindsARace) {
  int needed = 0;
  int redundant = 0;
  for (uint64_t seed = 1; seed <= 50; ++seed) {
    const Program program = RandomProgram(seed);
    const std::vector<Wait> waits = ExplicitWaits(program);
    const auto run = [&](Buffers& buffers, sim::ScopedOptions& /*options*/) {
      std::array<Event, kSteps> done;
      for (int step = 0; step < kSteps; ++step) {
        const Stream& stream = actors_[program[step].actor];
        for (const Wait& wait : waits) {
          if (wait.before == step) stream.Wait(done[wait.after]);
        }
        Touch(program[step], buffers[program[step].buffer]->UnorderedData());
        done[step] = stream.Record();
      }
    };
    ASSERT_FALSE(IsReported(0, run)) << "seed " << seed;
    for (int dropped = 0; dropped < std::ssize(waits); ++dropped) {
      std::vector<Wait> rest = waits;
      rest.erase(rest.begin() + dropped);
      const bool races = HasRace(program, rest);
      ASSERT_EQ(IsReported(dropped + 1, run), races) << "seed " << seed << ", wait " << dropped;
      ++(races ? needed : redundant);
    }
  }
  EXPECT_GT(needed, 300);
  EXPECT_GT(redundant, 300);
  RecordProperty("needed", needed);
  RecordProperty("redundant", redundant);
}

// A step that conflicts with the one just before it, on another stream, can be ordered by nothing
// but its own waits. So if it makes only one, that one is needed.
TEST_F(DroppedWait, AnAutomaticOneThatIsNeededIsReported) {
  int needed = 0;
  for (uint64_t seed = 1; seed <= 200; ++seed) {
    const Program program = RandomProgram(seed);
    std::array<int64_t, kSteps> waits_so_far{};
    const auto run = [&](Buffers& buffers, sim::ScopedOptions& options) {
      for (int index = 0; index < kSteps; ++index) {
        const Step& step = program[index];
        Allocation& buffer = *buffers[step.buffer];
        const Stream& stream = actors_[step.actor];
        const void* data =
            step.access == Access::kRead ? buffer.Read(stream) : buffer.Write(stream);
        if (step.actor != kHost) Touch(step, data);
        waits_so_far[index] = options.waits();
      }
    };
    ASSERT_FALSE(IsReported(0, run)) << "seed " << seed;
    for (int index = 1; index < kSteps; ++index) {
      const Step& previous = program[index - 1];
      if (previous.actor == kHost || previous.actor == program[index].actor ||
          !previous.ConflictsWith(program[index]) ||
          waits_so_far[index] != waits_so_far[index - 1] + 1) {
        continue;
      }
      ASSERT_TRUE(IsReported(waits_so_far[index], run)) << "seed " << seed << ", step " << index;
      ++needed;
    }
  }
  EXPECT_GT(needed, 300);
  RecordProperty("needed", needed);
}

TEST_F(DroppedWait, BeforeAnArenaIsReused) {
  ArenaAllocator arena(System(Sim()));
  ExpectLastWaitIsNeeded([&](Buffers& /*buffers*/) {
    for (const Stream& stream : {a_, b_}) {
      arena.Reset();
      const auto piece = arena.Allocate(kBytes, kDefaultAlignment, stream);
      Launch(stream, "step", {{piece->Write(stream), kBytes, Access::kWrite}});
    }
  });
}

class DroppedWaitForACopy : public DroppedWait {
 protected:
  void SetUp() override {
    if (kUnderTsan) GTEST_SKIP() << "dropping this wait is a real race, which TSan would report";
    LaunchFill(a_, *device_, 1);
  }

  const std::shared_ptr<Allocation> device_ = DefaultAllocator(Sim())->Allocate(kBytes);
  const std::shared_ptr<Allocation> pageable_ = DefaultAllocator()->Allocate(kBytes);
};

TEST_F(DroppedWaitForACopy, BeforeTheHostChangesAnUploadsSource) {
  ExpectLastWaitIsNeeded([&](Buffers& buffers) {
    CopyBytes(a_, *device_, 0, *buffers[0], 0, kBytes);
    buffers[0]->Write(Stream());
  });
}

TEST_F(DroppedWaitForACopy, BeforeTheHostReadsAPageableDownload) {
  ExpectLastWaitIsNeeded([&](Buffers& /*buffers*/) {
    CopyBytes(a_, *pageable_, 0, *device_, 0, kBytes);
    pageable_->Read(Stream());
  });
}

TEST_F(DroppedWaitForACopy, BetweenTwoPageableDownloads) {
  LaunchRead(b_, *device_);
  ExpectLastWaitIsNeeded([&](Buffers& /*buffers*/) {
    for (const Stream& stream : {a_, b_}) CopyBytes(stream, *pageable_, 0, *device_, 0, kBytes);
  });
}

TEST_F(DroppedWaitForACopy, BeforeAnotherStreamReadsAVectorsUpload) {
  MixedVector<int> vector(4);
  ExpectLastWaitIsNeeded([&](Buffers& /*buffers*/) {
    vector[0] = 1;
    for (const Stream& stream : {a_, b_}) {
      const auto values = vector.ReadOn({stream, *DefaultAllocator(Sim())});
      Launch(stream, "read", {{values.data(), values.size_bytes(), Access::kRead}});
    }
  });
}

}  // namespace
}  // namespace loden::test
