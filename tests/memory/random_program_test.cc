// Random programs over several devices, streams and threads must act as if run in order.

#include <gtest/gtest.h>

#include <array>
#include <span>

#include "loden/memory/allocators/arena_allocator.h"
#include "loden/tests/memory/support.h"

namespace loden::test {
namespace {

constexpr int kDevices = 3;
constexpr int kThreads = 3;
constexpr int kPhases = 3;
constexpr int kStepsPerPhase = 60;
constexpr int kBuffersPerThread = 4;
constexpr size_t kUsedBytes = 200;  // Of each buffer, whatever its size.

// Depends on the order of the calls, so that a swap of any two shows.
void Mix(uint8_t* to, const uint8_t* from) {
  for (size_t i = 0; i < kUsedBytes; ++i) to[i] = 3 * to[i] + from[i] + i;
}

struct Buffer {
  std::shared_ptr<Allocation> memory;
  Bytes expected;  // What running the program in order would leave in it.
};

// What all threads share.
struct Machine {
  Machine() {
    for (int device = 0; device < kDevices; ++device) {
      for (Stream& stream : streams[device]) stream = Stream::Create(Sim(device));
      allocators.push_back(Cache(Sim(device)));
    }
    allocators.insert(allocators.end(),
                      {arena, System(Sim(1)), Cache(MemorySpace::PinnedFor(Sim())), Cache()});
  }

  std::array<std::array<Stream, 2>, kDevices> streams;
  std::shared_ptr<ArenaAllocator> arena = std::make_shared<ArenaAllocator>(Cache(Sim()));
  std::vector<std::shared_ptr<Allocator>> allocators;
};

// One thread's part. It writes its own buffers, and also reads some that every thread reads.
class Actor {
 public:
  Actor(const Machine& machine, uint64_t seed) : machine_(machine), random_(seed) {}

  Buffer NewBuffer() {
    static constexpr std::array kSizes = {kUsedBytes, kUsedBytes, 40 * kKiB, 1100 * kKiB};
    Allocator& allocator = *random_.Pick(machine_.allocators);
    const size_t size = random_.Pick(kSizes);
    Buffer buffer{allocator.Allocate(size, kDefaultAlignment, StreamFor(allocator.space())), {}};
    Fill(buffer);
    return buffer;
  }

  void Step(std::span<Buffer> own, std::span<const Buffer> shared) {
    Buffer& to = random_.Pick(own);
    const Buffer& from = random_.OneIn(3) ? random_.Pick(shared) : random_.Pick(own);
    const size_t choice = random_.Below(100);
    if (choice < 40) return Combine(to, from);
    if (choice < 65) return Copy(to, from);
    if (choice < 70) return Fill(to);
    if (choice < 78) return Check(from);
    if (choice < 80) return machine_.arena->Reset();
    if (choice < 81) return random_.Pick(machine_.allocators)->Release();
    to = {};
    to = NewBuffer();
  }

  static void Check(const Buffer& buffer) {
    EXPECT_EQ(Download(*buffer.memory, 0, kUsedBytes), buffer.expected);
  }

 private:
  static bool Reaches(const Stream& stream, MemorySpace space) {
    return space.place() == stream.place() || space.kind() == MemoryKind::kPinned;
  }

  Stream StreamOf(int device) {
    return random_.OneIn(8) ? Stream::Create(Sim(device)) : random_.Pick(machine_.streams[device]);
  }

  Stream AnyStream() {
    return random_.OneIn(5) ? Stream() : StreamOf(static_cast<int>(random_.Below(kDevices)));
  }

  Stream StreamFor(MemorySpace space) {
    if (space.kind() == MemoryKind::kPinned) return AnyStream();
    return space.place().is_cpu() ? Stream() : StreamOf(space.place().device());
  }

  void Fill(Buffer& to) {
    const auto value = static_cast<uint8_t>(random_.Below(256));
    FillBytes(StreamFor(to.memory->space()), *to.memory, 0, kUsedBytes, value);
    to.expected.assign(kUsedBytes, value);
  }

  void Copy(Buffer& to, const Buffer& from) {
    if (&to == &from) return;
    CopyBytes(AnyStream(), *to.memory, 0, *from.memory, 0, kUsedBytes);
    to.expected = from.expected;
  }

  void Combine(Buffer& to, const Buffer& wanted) {
    const Stream stream = StreamFor(to.memory->space());
    const Buffer& from = Reaches(stream, wanted.memory->space()) ? wanted : to;
    const auto* in = static_cast<const uint8_t*>(from.memory->Read(stream));
    auto* out = static_cast<uint8_t*>(to.memory->Write(stream));
    Launch(stream, "mix", {{in, kUsedBytes, Access::kRead}, {out, kUsedBytes, Access::kWrite}},
           [=] { Mix(out, in); });
    Mix(to.expected.data(), from.expected.data());
  }

  const Machine& machine_;
  Random random_;
};

void RunProgram(uint64_t seed) {
  const sim::ScopedOptions options({.virtual_memory = seed % 2 == 0,
                                    .max_delay = std::chrono::microseconds(seed % 3 * 100),
                                    .delay_seed = seed});
  const Machine machine;
  Actor first(machine, seed);
  std::vector<Buffer> buffers((kThreads + 1) * kBuffersPerThread);
  for (Buffer& buffer : buffers) buffer = first.NewBuffer();
  const auto share = [&](int index) {
    return std::span(buffers).subspan(index * kBuffersPerThread, kBuffersPerThread);
  };
  for (int phase = 0; phase < kPhases; ++phase) {
    OnThreads(kThreads, [&](int thread) {
      Actor actor(machine, (seed * kPhases + phase) * kThreads + thread);
      for (int step = 0; step < kStepsPerPhase; ++step) actor.Step(share(thread), share(kThreads));
    });
    // Buffers change hands with their work still queued.
    std::ranges::rotate(buffers, buffers.begin() + kBuffersPerThread - 1);
  }
  std::ranges::for_each(buffers, &Actor::Check);
}

TEST(RandomProgram, GivesTheResultOfRunningInOrder) {
  const Meter meter;
  for (uint64_t seed = 1; seed <= (kUnderTsan ? 20 : 60) && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    RunProgram(seed);
    EXPECT_EQ(sim::TakeReports(), std::vector<std::string>());
  }
  EXPECT_GT(meter.Read().stream_waits, 1000);
  EXPECT_GT(meter.Read().peer_copies, 100);
}

}  // namespace
}  // namespace loden::test
