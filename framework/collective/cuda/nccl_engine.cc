// The collective engine "nccl". It calls nothing that NCCL 2.28 lacks.

#include <nccl.h>

#include <cstring>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "loden/core/backend.h"
#include "loden/core/capture.h"
#include "loden/core/cuda/device_guard.h"
#include "loden/framework/collective/cuda/nccl_handles.h"
#include "loden/framework/collective/engine.h"

namespace loden::cuda {
namespace {

using std::chrono::milliseconds;

// For the types that it can reduce.
std::optional<ncclDataType_t> ToNccl(DataType dtype) {
  switch (dtype) {
    case DataType::kInt8:
      return ncclInt8;
    case DataType::kUInt8:
      return ncclUint8;
    case DataType::kInt32:
      return ncclInt32;
    case DataType::kUInt32:
      return ncclUint32;
    case DataType::kInt64:
      return ncclInt64;
    case DataType::kUInt64:
      return ncclUint64;
    case DataType::kFloat16:
      return ncclFloat16;
    case DataType::kBFloat16:
      return ncclBfloat16;
    case DataType::kFloat32:
      return ncclFloat32;
    case DataType::kFloat64:
      return ncclFloat64;
    default:
      return std::nullopt;
  }
}

ncclRedOp_t ToNccl(Reduction reduction) {
  switch (reduction) {
    case Reduction::kSum:
      return ncclSum;
    case Reduction::kProduct:
      return ncclProd;
    case Reduction::kMin:
      return ncclMin;
    case Reduction::kMax:
      return ncclMax;
    case Reduction::kMean:
      return ncclAvg;
  }
  std::unreachable();
}

cudaStream_t ToNccl(const Stream& stream) {
  return static_cast<cudaStream_t>(stream.native().handle);
}

void Post(ncclComm_t comm, const CollectiveStep& step) {
  if (!step.counts.empty()) {
    for (const CollectiveStep& block : BlockByBlock(step)) Post(comm, block);
    return;
  }
  if (step.count == 0) return;
  // What is only moved goes as bytes, whatever its dtype.
  const bool reduces = IsReduction(step.kind);
  const ncclDataType_t type = reduces ? ToNccl(step.dtype).value() : ncclUint8;
  const size_t count = reduces ? step.count : step.count * SizeOf(step.dtype);
  const ncclRedOp_t op = ToNccl(step.reduction);
  cudaStream_t stream = ToNccl(step.stream);
  // For a rank that has only one buffer, which a broadcast's root then only reads.
  const std::byte* const in = step.input != nullptr ? step.input : step.output;
  std::byte* const out = step.output != nullptr ? step.output : const_cast<std::byte*>(in);
  switch (step.kind) {
    case Collective::kBroadcast:
      return LODEN_CUDA_CHECK(ncclBroadcast(in, out, count, type, step.peer, comm, stream));
    case Collective::kReduce:
      return LODEN_CUDA_CHECK(
          ncclReduce(in, step.output, count, type, op, step.peer, comm, stream));
    case Collective::kAllReduce:
    case Collective::kBarrier:
      return LODEN_CUDA_CHECK(ncclAllReduce(in, out, count, type, op, comm, stream));
    case Collective::kAllGather:
      return LODEN_CUDA_CHECK(ncclAllGather(in, out, count, type, comm, stream));
    case Collective::kReduceScatter:
      return LODEN_CUDA_CHECK(ncclReduceScatter(in, out, count, type, op, comm, stream));
    case Collective::kAllToAll:
      return LODEN_CUDA_CHECK(ncclAlltoAll(in, out, count, type, comm, stream));
    case Collective::kSend:
      return LODEN_CUDA_CHECK(ncclSend(in, count, type, step.peer, comm, stream));
    case Collective::kReceive:
      return LODEN_CUDA_CHECK(ncclRecv(out, count, type, step.peer, comm, stream));
  }
}

class NcclEngine final : public CollectiveEngine {
 public:
  NcclEngine(Place place, int rank, int size, std::unique_ptr<NcclComm> comm)
      : CollectiveEngine(place, rank, size), comm_(std::move(comm)) {}

  bool CanReduce(DataType narrow) const override { return ToNccl(narrow).has_value(); }

  void Run(std::span<const CollectiveStep> steps, milliseconds timeout) override {
    const DeviceGuard guard(place().device());
    std::map<NcclComm*, NcclComm::Lease> leases;
    for (const CollectiveStep& step : steps) {
      if (!leases.contains(CommOf(step))) leases.emplace(CommOf(step), CommOf(step)->Borrow());
    }
    NcclGroup group;
    for (const CollectiveStep& step : steps) {
      const DeviceGuard step_guard(step.engine->place().device());
      if (IsCapturing(step.stream)) CommOf(step)->NoteCapture();
      Post(leases.at(CommOf(step)).comm, step);
    }
    group.End();
    for (auto& [comm, lease] : leases) lease.lock.unlock();
    // Only then are the kernels in their streams, ahead of whatever the caller queues next.
    for (const auto& [comm, lease] : leases) comm->AwaitReady(timeout, "NCCL");
  }

  std::unique_ptr<CollectiveEngine> Split(int color, int key, milliseconds timeout) override {
    auto part = std::make_unique<NcclComm>(*comm_, color, key, timeout);
    if (color < 0) return nullptr;
    int new_rank = 0;
    int new_size = 0;
    LODEN_CUDA_CHECK(ncclCommUserRank(part->Borrow().comm, &new_rank));
    LODEN_CUDA_CHECK(ncclCommCount(part->Borrow().comm, &new_size));
    return std::make_unique<NcclEngine>(place(), new_rank, new_size, std::move(part));
  }

  void ThrowIfFailed() override { comm_->IsReady(); }
  void Abort() noexcept override { comm_->Abort(); }

 private:
  static NcclComm* CommOf(const CollectiveStep& step) {
    return static_cast<NcclEngine*>(step.engine)->comm_.get();
  }

  const std::unique_ptr<NcclComm> comm_;
};

std::string MakeNcclId() {
  RequireUsableRuntime();
  ncclUniqueId id;
  LODEN_CUDA_CHECK(ncclGetUniqueId(&id));
  return {id.internal, sizeof(id.internal)};
}

std::unique_ptr<CollectiveEngine> OpenNccl(const CommunicatorOptions& options) {
  LODEN_REQUIRE(options.place.backend_name() == "cuda", kInvalidArgument,
                "NCCL works on a GPU, not on ", options.place, ": set the option `place`");
  const std::string bytes = options.id.empty() ? MakeNcclId() : options.id;
  ncclUniqueId id;
  LODEN_REQUIRE(bytes.size() == sizeof(id), kInvalidArgument, "an id for NCCL has ", sizeof(id),
                " bytes, some of them zero, but this one has ", bytes.size());
  std::memcpy(&id, bytes.data(), sizeof(id));
  return std::make_unique<NcclEngine>(
      options.place, options.rank, options.size,
      std::make_unique<NcclComm>(options.place.device(), id, options.rank, options.size,
                                 options.timeout));
}

LODEN_REGISTER(CollectiveEngineRegistry(), "nccl", {.open = &OpenNccl, .make_id = &MakeNcclId});

}  // namespace
}  // namespace loden::cuda
