// The dense calls, and groups of them.

#include "loden/framework/collective/communicator.h"

#include <algorithm>
#include <typeinfo>
#include <utility>

#include "loden/core/capture.h"
#include "loden/framework/collective/agreement.h"
#include "loden/framework/collective/communicator_state.h"
#include "loden/framework/creation.h"

namespace loden {
namespace {

using enum Collective;
using internal::CollectiveCall;
using internal::CollectiveList;
using internal::CollectiveOperation;

// The ranks have compared the arguments of an uneven all-gather already.
bool NeedsAgreement(const CollectiveCall& call) {
  return !IsPointToPoint(call.kind) && call.rows.empty();
}

}  // namespace

int Communicator::rank() const { return state_->supervisor.engine().rank(); }
int Communicator::size() const { return state_->supervisor.engine().size(); }
Place Communicator::place() const { return state_->supervisor.engine().place(); }

DenseTensor Communicator::Run(const Context& ctx, CollectiveCall call) const {
  return internal::NamingErrors(call.kind, [&] {
    ThrowIfFailed();
    LODEN_REQUIRE(state_->group != nullptr || !IsPointToPoint(call.kind) || call.peer != rank(),
                  kInvalidArgument, "rank ", rank(),
                  " would wait for itself: put its send and its receive in one Group");
    CollectiveOperation operation(state_->supervisor, ctx, std::move(call));
    DenseTensor output = operation.call().output.value_or(DenseTensor());
    if (state_->group != nullptr) {
      state_->group->push_back(std::move(operation));
      return output;
    }
    if (state_->compares_arguments && NeedsAgreement(operation.call())) {
      const CollectiveList list = {&operation};
      internal::RequireAgreement({&list, 1});
    }
    CollectiveOperation::Start({&operation, 1});
    return output;
  });
}

void Communicator::Group(std::span<const Communicator> communicators, FunctionRef<void()> calls) {
  if (communicators.empty()) return calls();
  // The copies outlast the calls, whatever those do to the originals.
  const std::vector<Communicator> members(communicators.begin(), communicators.end());
  const CollectiveEngine& first = members[0].state_->supervisor.engine();
  std::vector<CollectiveOperation>* const outer = members[0].state_->group;
  for (const Communicator& member : members) {
    const CollectiveEngine& engine = member.state_->supervisor.engine();
    LODEN_REQUIRE(typeid(engine) == typeid(first), kInvalidArgument,
                  "a group's communicators must have one kind of engine");
    LODEN_REQUIRE(member.state_->group == outer, kFailedPrecondition,
                  "a group inside another cannot add communicators to it");
  }

  std::vector<CollectiveOperation> operations;
  const auto gather_in = [&](std::vector<CollectiveOperation>* group) {
    for (const Communicator& member : members) member.state_->group = group;
  };
  gather_in(&operations);
  try {
    calls();
  } catch (...) {
    gather_in(outer);
    throw;
  }
  gather_in(outer);
  if (outer != nullptr) return outer->append_range(operations);

  CollectiveOperation::RequireIndependent(operations);
  std::vector<CollectiveList> lists;
  for (auto member = members.begin(); member != members.end(); ++member) {
    const State& state = *member->state_;
    const bool repeated =
        std::ranges::contains(members.begin(), member, member->state_, &Communicator::state_);
    if (!state.compares_arguments || repeated) continue;
    CollectiveList list;
    for (const CollectiveOperation& operation : operations) {
      if (&operation.supervisor() == &state.supervisor && NeedsAgreement(operation.call())) {
        list.push_back(&operation);
      }
    }
    if (!list.empty()) lists.push_back(std::move(list));
  }
  internal::RequireAgreement(lists);
  CollectiveOperation::Start(operations);
}

void Communicator::RequireNoGroup(std::string_view call) const {
  LODEN_REQUIRE(state_->group == nullptr, kFailedPrecondition, call,
                " waits for the other ranks, so it cannot be in a Group");
}

void Communicator::Broadcast(const Context& ctx, const DenseTensor& tensor, int root) const {
  CollectiveCall call{.kind = kBroadcast, .peer = root};
  (root == rank() ? call.input : call.output) = tensor;
  Run(ctx, std::move(call));
}

void Communicator::Reduce(const Context& ctx, const DenseTensor& tensor, Reduction reduction,
                          int root) const {
  CollectiveCall call{.kind = kReduce, .input = tensor, .reduction = reduction, .peer = root};
  if (root == rank()) call.output = tensor;
  Run(ctx, std::move(call));
}

void Communicator::AllReduce(const Context& ctx, const DenseTensor& tensor,
                             Reduction reduction) const {
  AllReduce(ctx, tensor, tensor, reduction);
}

void Communicator::AllReduce(const Context& ctx, const DenseTensor& out, const DenseTensor& x,
                             Reduction reduction) const {
  Run(ctx, {.kind = kAllReduce, .input = x, .output = out, .reduction = reduction});
}

DenseTensor Communicator::AllGather(const Context& ctx, const DenseTensor& x) const {
  return Run(ctx, {.kind = kAllGather, .input = x});
}

void Communicator::AllGather(const Context& ctx, const DenseTensor& out,
                             const DenseTensor& x) const {
  Run(ctx, {.kind = kAllGather, .input = x, .output = out});
}

DenseTensor Communicator::ReduceScatter(const Context& ctx, const DenseTensor& x,
                                        Reduction reduction) const {
  return Run(ctx, {.kind = kReduceScatter, .input = x, .reduction = reduction});
}

void Communicator::ReduceScatter(const Context& ctx, const DenseTensor& out, const DenseTensor& x,
                                 Reduction reduction) const {
  Run(ctx, {.kind = kReduceScatter, .input = x, .output = out, .reduction = reduction});
}

DenseTensor Communicator::AllToAll(const Context& ctx, const DenseTensor& x) const {
  return Run(ctx, {.kind = kAllToAll, .input = x});
}

void Communicator::AllToAll(const Context& ctx, const DenseTensor& out,
                            const DenseTensor& x) const {
  Run(ctx, {.kind = kAllToAll, .input = x, .output = out});
}

void Communicator::Send(const Context& ctx, const DenseTensor& tensor, int to) const {
  Run(ctx, {.kind = kSend, .input = tensor, .peer = to});
}

void Communicator::Receive(const Context& ctx, const DenseTensor& tensor, int from) const {
  Run(ctx, {.kind = kReceive, .output = tensor, .peer = from});
}

void Communicator::Barrier(const Context& ctx) const {
  RequireNoGroup("a barrier");
  RefuseIfCapturing(ctx.stream(), "a barrier");
  const DenseTensor token = Zeros(ctx, {1}, DataType::kUInt8);
  Run(ctx, {.kind = kBarrier, .input = token, .output = token});
  ctx.Synchronize();
}

}  // namespace loden
