#pragma once

// What a library of collectives must provide. Checks, layouts, ordering and deadlines are written
// once above this interface. Programs use Communicator, not an engine.
//
// A plugin adds one with a line:
//   LODEN_REGISTER(loden::CollectiveEngineRegistry(), "name", {.open = &OpenMyEngine});

#include <chrono>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "loden/core/data_type.h"
#include "loden/core/function_ref.h"
#include "loden/core/registry.h"
#include "loden/core/stream.h"
#include "loden/framework/collective/options.h"

namespace loden {

class CollectiveEngine;

enum class Collective : uint8_t {
  kBroadcast,
  kReduce,
  kAllReduce,
  kAllGather,
  kReduceScatter,
  kAllToAll,
  kSend,
  kReceive,
  kBarrier,  // Has a byte to all-reduce, for an engine with no barrier of its own.
};

// "all_reduce".
std::string_view NameOf(Collective kind);

constexpr bool IsReduction(Collective kind) {
  return kind == Collective::kReduce || kind == Collective::kAllReduce ||
         kind == Collective::kReduceScatter;
}
constexpr bool IsPointToPoint(Collective kind) {
  return kind == Collective::kSend || kind == Collective::kReceive;
}

// One call, on contiguous memory at the engine's place that is ordered for `stream`.
struct CollectiveStep {
  Collective kind;
  CollectiveEngine* engine;
  Stream stream;
  // Null where this rank has none. They are apart, or equal in a reduce or an all-reduce. The root
  // of a broadcast may have an output, which gets a copy.
  const std::byte* input;
  std::byte* output;
  DataType dtype;
  // In elements: of one rank's block, where there are blocks. Only a send or receive may be empty.
  int64_t count;
  // For an all-gather of unequal blocks, each rank's count.
  std::vector<int64_t> counts;
  Reduction reduction;
  int peer;  // Or the root.
};

// A step that has blocks, as one step for each: an all-gather as broadcasts, a reduce-scatter as
// reduces, and an all-to-all as sends and receives. Any other step stays whole.
std::vector<CollectiveStep> BlockByBlock(const CollectiveStep& step);

// Throws an Error that names `task` if its time is up.
void RequireInTime(std::chrono::nanoseconds waited, std::chrono::milliseconds timeout,
                   std::string_view task);
// Polls `is_done`, ever less eagerly, and throws likewise.
void PollUntil(FunctionRef<bool()> is_done, std::chrono::milliseconds timeout,
               std::string_view task);

// One rank. An Error from Run or Split aborts it, unless its code is kInvalidArgument, which
// promises that nothing is left under way. It is destroyed once its queued work is done.
class CollectiveEngine {
 public:
  CollectiveEngine(Place place, int rank, int size) : place_(place), rank_(rank), size_(size) {}
  virtual ~CollectiveEngine() = default;
  CollectiveEngine(const CollectiveEngine&) = delete;
  CollectiveEngine& operator=(const CollectiveEngine&) = delete;

  Place place() const { return place_; }
  int rank() const { return rank_; }
  int size() const { return size_; }

  // Asked about the numbers of 8 and 16 bits. The others are reduced in 32 bits.
  virtual bool CanReduce(DataType narrow) const = 0;

  // Starts the steps together. Some may be for other engines of this class. On the CPU it returns
  // when they are done, and on a device when they are queued.
  virtual void Run(std::span<const CollectiveStep> steps, std::chrono::milliseconds timeout) = 0;

  // As Communicator's, or null. All ranks are known to have arrived.
  virtual std::unique_ptr<CollectiveEngine> Split(int color, int key,
                                                  std::chrono::milliseconds timeout) = 0;

  // Any thread may call these two, also during Run.

  // Throws if queued work has failed.
  virtual void ThrowIfFailed() {}
  // Makes Run throw, and queued work end.
  virtual void Abort() noexcept = 0;

 private:
  Place place_;
  int rank_;
  int size_;
};

struct CollectiveEngineFactory {
  std::unique_ptr<CollectiveEngine> (*open)(const CommunicatorOptions& options);
  // Null if a launcher gives out the ranks.
  std::string (*make_id)() = nullptr;
};

Registry<CollectiveEngineFactory>& CollectiveEngineRegistry();

}  // namespace loden
