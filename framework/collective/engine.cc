#include "loden/framework/collective/engine.h"

#include <array>
#include <thread>
#include <utility>

#include "loden/core/error.h"

namespace loden {

std::string_view NameOf(Collective kind) {
  static constexpr std::array kNames = {"broadcast",  "reduce",         "all_reduce",
                                        "all_gather", "reduce_scatter", "all_to_all",
                                        "send",       "receive",        "barrier"};
  return kNames[std::to_underlying(kind)];
}

std::vector<CollectiveStep> BlockByBlock(const CollectiveStep& step) {
  using enum Collective;
  if (step.kind != kAllGather && step.kind != kReduceScatter && step.kind != kAllToAll) {
    return {step};
  }
  std::vector<CollectiveStep> steps;
  int64_t offset = 0;
  for (int peer = 0; peer < step.engine->size(); ++peer) {
    const int64_t count = step.counts.empty() ? step.count : step.counts[peer];
    if (count == 0) continue;
    const auto add = [&](Collective kind, const std::byte* input, std::byte* output) {
      steps.push_back({kind, step.engine, step.stream, input, output, step.dtype, count,
                       /*counts=*/{}, step.reduction, peer});
    };
    const bool mine = peer == step.engine->rank();
    if (step.kind == kAllGather) {
      add(kBroadcast, mine ? step.input : nullptr, step.output + offset);
    } else if (step.kind == kReduceScatter) {
      add(kReduce, step.input + offset, mine ? step.output : nullptr);
    } else {
      add(kSend, step.input + offset, nullptr);
      add(kReceive, nullptr, step.output + offset);
    }
    offset += count * SizeOf(step.dtype);
  }
  return steps;
}

void RequireInTime(std::chrono::nanoseconds waited, std::chrono::milliseconds timeout,
                   std::string_view task) {
  // In milliseconds, so that the longest timeout does not overflow.
  LODEN_REQUIRE(duration_cast<std::chrono::milliseconds>(waited) < timeout, kDevice, task,
                " timed out after ", timeout.count(),
                " ms: another rank has stopped, or is not making the same call");
}

void PollUntil(FunctionRef<bool()> is_done, std::chrono::milliseconds timeout,
               std::string_view task) {
  using std::chrono::microseconds;
  using std::chrono::milliseconds;
  // A yield can cost a whole time slice, and MPI moves data only while it is polled. So both come
  // later than they do in Backoff.
  constexpr microseconds kSpinning(200);
  constexpr milliseconds kWakeful(50);

  const auto start = std::chrono::steady_clock::now();
  while (!is_done()) {
    const auto waited = std::chrono::steady_clock::now() - start;
    if (waited < kSpinning) continue;
    RequireInTime(waited, timeout, task);
    waited < kWakeful ? std::this_thread::yield() : std::this_thread::sleep_for(microseconds(20));
  }
}

Registry<CollectiveEngineFactory>& CollectiveEngineRegistry() {
  static auto* registry = new Registry<CollectiveEngineFactory>("collective engine");
  return *registry;
}

}  // namespace loden
