#pragma once

#include <optional>
#include <span>
#include <vector>

#include "loden/framework/collective/engine.h"
#include "loden/framework/collective/supervisor.h"
#include "loden/framework/dense_tensor.h"

namespace loden::internal {

// What a caller asks for.
struct CollectiveCall {
  Collective kind;
  std::optional<DenseTensor> input = {};
  // Where a result has another shape than the input, it is allocated if this is left out.
  std::optional<DenseTensor> output = {};
  Reduction reduction = Reduction::kSum;
  int peer = 0;
  // For an all-gather of unequal blocks, how many rows each rank has.
  std::vector<int64_t> rows = {};

  // Whose dtype and shape the ranks must agree on.
  const DenseTensor& tensor() const { return input ? *input : *output; }
};

// The caller's Context, or the CPU's if its tensors are to pass through host memory. Throws if they
// cannot reach the engine.
Context EngineContext(Place engine_place, const Context& ctx);

// A call that has been checked, with its tensors in the form that the engine needs: contiguous,
// apart, at its place, and of a dtype that it can reduce.
class CollectiveOperation {
 public:
  CollectiveOperation(Supervisor& supervisor, const Context& ctx, CollectiveCall call);

  Supervisor& supervisor() const { return *supervisor_; }
  const CollectiveCall& call() const { return call_; }
  const Context& engine_context() const { return engine_ctx_; }

  // Throws if one of them writes memory that another uses.
  static void RequireIndependent(std::span<const CollectiveOperation> operations);
  // Starts them together. Their engines are of one class.
  static void Start(std::span<const CollectiveOperation> operations);

 private:
  void Stage();
  // Orders the engine's accesses.
  CollectiveStep MakeStep() const;
  // Keeps the memory that an aborted engine on the CPU may yet touch, for good.
  void AbandonMemory() const;

  Supervisor* supervisor_;
  Context ctx_;
  Context engine_ctx_;
  CollectiveCall call_;
  std::optional<DenseTensor> input_;
  std::optional<DenseTensor> output_;
  bool copies_output_ = false;
};

}  // namespace loden::internal
