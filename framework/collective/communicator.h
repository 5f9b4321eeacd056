#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "loden/core/function_ref.h"
#include "loden/framework/collective/options.h"
#include "loden/framework/dense_tensor.h"
#include "loden/framework/lod_tensor.h"
#include "loden/framework/selected_rows.h"

namespace loden {

class CollectiveEngine;
namespace internal {
struct CollectiveCall;
}

// One rank of a set that exchanges tensors through an engine: "mpi" for CPUs, "nccl" for GPUs.
//
//   const Communicator world = Communicator::Open("mpi");
//   world.AllReduce(ctx, gradient, Reduction::kMean);
//
// Every rank makes the same collective calls in the same order, with equal shapes and dtypes.
// Tensors are at the Context's place, in any layout. An output may overlap its input.
//
// Ordering is automatic, as for an operator. An engine on a device queues its work on the Context's
// stream. One on the CPU is done when the call returns, and takes a device's tensors through host
// memory.
//
// A bad argument throws before anything is sent, and the Communicator stays usable. If the engine
// fails or a call outlasts the timeout, the Communicator is aborted: that call, or the next wait
// for its result, throws an Error with the code kDevice, and so do all later calls. The outputs of
// the calls that were under way are then unspecified.
//
// Copies are the same rank. One thread at a time may use it, and any may call Abort or
// ThrowIfFailed. Dropping the last copy waits for its queued work. A child of fork() cannot use it.
class Communicator {
 public:
  // Joins the other ranks, and blocks until they have all come. For an engine that is not
  // registered it first loads the plugin `libloden_<engine>.so` that lies beside libloden.so.
  static Communicator Open(std::string_view engine, const CommunicatorOptions& options = {});
  // The same, with the ranks of `peers`, which also carries the id. So `mpirun` can start NCCL.
  static Communicator Open(std::string_view engine, CommunicatorOptions options,
                           const Communicator& peers);
  // A rank for each place, all in this process. They close together, when the last is dropped.
  static std::vector<Communicator> OpenOnEach(std::string_view engine,
                                              const std::vector<Place>& places,
                                              CommunicatorOptions options = {});
  // For CommunicatorOptions::id. It is binary, and serves one set of ranks.
  static std::string MakeId(std::string_view engine);

  int rank() const;
  int size() const;
  Place place() const;
  void set_timeout(std::chrono::milliseconds timeout) const;

  // Every rank's tensor becomes the root's.
  void Broadcast(const Context& ctx, const DenseTensor& tensor, int root = 0) const;
  // The root's tensor becomes the reduction of them all. The others stay as they are.
  void Reduce(const Context& ctx, const DenseTensor& tensor, Reduction reduction = Reduction::kSum,
              int root = 0) const;
  // Every rank's tensor, or its `out`, becomes the reduction of them all.
  void AllReduce(const Context& ctx, const DenseTensor& tensor,
                 Reduction reduction = Reduction::kSum) const;
  void AllReduce(const Context& ctx, const DenseTensor& out, const DenseTensor& x,
                 Reduction reduction = Reduction::kSum) const;

  // The ranks' tensors, joined along the first axis. A scalar counts as one row.
  DenseTensor AllGather(const Context& ctx, const DenseTensor& x) const;
  void AllGather(const Context& ctx, const DenseTensor& out, const DenseTensor& x) const;
  // Cuts the first axis into an equal block for each rank, which gets that block's reduction.
  DenseTensor ReduceScatter(const Context& ctx, const DenseTensor& x,
                            Reduction reduction = Reduction::kSum) const;
  void ReduceScatter(const Context& ctx, const DenseTensor& out, const DenseTensor& x,
                     Reduction reduction = Reduction::kSum) const;
  // Cuts it likewise. Block j of rank i becomes block i of rank j.
  DenseTensor AllToAll(const Context& ctx, const DenseTensor& x) const;
  void AllToAll(const Context& ctx, const DenseTensor& out, const DenseTensor& x) const;

  // A send finishes only once it is received, so two ranks that swap tensors need a Group, as does
  // one that sends to itself. Between two ranks they match in order. If the dtypes or element
  // counts differ, MPI throws at both ends; NCCL does not notice.
  void Send(const Context& ctx, const DenseTensor& tensor, int to) const;
  void Receive(const Context& ctx, const DenseTensor& tensor, int from) const;

  // The calls that `calls` makes start together after it returns, or not at all if it throws. Leave
  // their tensors alone until then. No call may write what another reads or writes. Ranks must
  // group their collectives alike. A group inside another is part of it.
  void Group(FunctionRef<void()> calls) const { Group({this, 1}, calls); }
  // The same for several of one engine. A thread that drives several GPUs must group their calls.
  static void Group(std::span<const Communicator> communicators, FunctionRef<void()> calls);

  // The rest make the host wait for the other ranks, so they cannot be in a Group.

  // The ranks' batches, one after another. They may differ in the counts of sequences and rows,
  // down to none, and must agree in all else. With no LoD it joins rows of any count.
  LoDTensor AllGather(const Context& ctx, const LoDTensor& x) const;
  // The ranks' rows, one after another, which stands for their sum.
  SelectedRows AllGather(const Context& ctx, const SelectedRows& x) const;

  // Returns when every rank has called it, and the earlier work of their Contexts is done.
  void Barrier(const Context& ctx) const;

  // A Communicator of the ranks that give this color, in the order of their keys and then of their
  // ranks. A negative color joins none.
  std::optional<Communicator> Split(int color, int key = 0) const;

  // Ends this rank's calls, as a timeout would.
  void Abort() const;
  // Throws the reason if it has been aborted. It never waits for other ranks.
  void ThrowIfFailed() const;

 private:
  struct State;

  Communicator(std::unique_ptr<CollectiveEngine> engine, const CommunicatorOptions& options);

  // Returns the output, if the call has one on this rank.
  DenseTensor Run(const Context& ctx, internal::CollectiveCall call) const;
  void RequireNoGroup(std::string_view call) const;

  std::shared_ptr<State> state_;
};

}  // namespace loden
