#pragma once

#include <memory>

#include "loden/core/function_ref.h"
#include "loden/framework/context.h"

namespace loden {

// Operators that are recorded once, and then queued together by one cheap call.
//
//   DenseTensor y;
//   Graph graph(ctx, [&](const Context& on) { y = Gelu(on, MatMul(on, x, weights)); });
//   Copy(ctx, x, next_batch);
//   graph.Replay();  // Sets y.
//
// A replay uses the same memory, shapes, LoDs and attributes as the capture. It is ordered with
// other uses of its tensors as the operators would be, and counts as a write of those that they
// write. The graph keeps all that memory, temporaries included, until it is destroyed.
class Graph {
 public:
  // Calls `step` with a Context like `ctx` whose work is recorded and not run, so its results hold
  // nothing until the first replay. The host may wait for the work that makes the step's inputs.
  //
  // What cannot be captured throws kFailedPrecondition, and `step` may catch that and go on. It is
  // a wait for recorded work, a copy of pageable memory, or host code in the stream.
  Graph(const Context& ctx, FunctionRef<void(const Context&)> step);
  // Does not wait for a replay, nor cancel it.
  ~Graph();
  Graph(Graph&& other) noexcept;
  Graph& operator=(Graph&& other) noexcept;

  // Queues the step on the stream of `ctx`. One thread at a time may call it.
  void Replay();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace loden
