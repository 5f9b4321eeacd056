#include "loden/framework/collective/operation.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "loden/core/capture.h"
#include "loden/core/fork.h"
#include "loden/framework/creation.h"
#include "loden/framework/overlap.h"
#include "loden/framework/patterns/launch.h"

namespace loden::internal {
namespace {

using enum Collective;

bool HasBlocks(Collective kind) { return kind == kReduceScatter || kind == kAllToAll; }

Shape ResultShape(const CollectiveCall& call, int size) {
  Shape shape = call.input->shape();
  if (call.kind == kAllGather) {
    if (shape.rank() == 0) return {size};
    int64_t rows = std::ranges::fold_left(call.rows, int64_t{0}, std::plus());
    LODEN_REQUIRE(!call.rows.empty() || !__builtin_mul_overflow(shape[0], size, &rows), kOutOfRange,
                  size, " tensors of shape ", shape, " have too many rows");
    shape.SetExtent(0, rows);
  } else if (HasBlocks(call.kind)) {
    LODEN_REQUIRE(shape.rank() > 0 && shape[0] % size == 0, kInvalidArgument,
                  "the first axis of shape ", shape, " does not divide among ", size, " ranks");
    if (call.kind == kReduceScatter) shape.SetExtent(0, shape[0] / size);
  }
  return shape;
}

void RequireReducible(DataType dtype, Reduction reduction) {
  LODEN_REQUIRE(reduction <= Reduction::kMean, kInvalidArgument, "there is no reduction number ",
                int{std::to_underlying(reduction)});
  LODEN_REQUIRE(!IsFloatingPoint(dtype) || SizeOf(dtype) > 1, kInvalidArgument, dtype,
                " is only stored and moved: cast it to a wider type first");
  const bool adds = reduction == Reduction::kSum || reduction == Reduction::kMean;
  LODEN_REQUIRE(adds || !IsComplex(dtype), kInvalidArgument, dtype, " has only a sum and a mean");
  LODEN_REQUIRE(reduction != Reduction::kMean || IsFloatingPoint(dtype) || IsComplex(dtype),
                kInvalidArgument, "a mean needs floats, not ", dtype);
}

// The dtype to hand to the engine for a reduction.
DataType ReducedAs(DataType dtype, const CollectiveEngine& engine) {
  using enum DataType;
  if (SizeOf(dtype) >= 4 || dtype == kBool || engine.CanReduce(dtype)) return dtype;
  if (IsFloatingPoint(dtype)) return kFloat32;
  return dtype == kInt8 || dtype == kInt16 ? kInt32 : kUInt32;
}

// Says a reduction of bools or complex numbers in terms of real numbers.
void ReduceAsReal(CollectiveStep& step) {
  using enum Reduction;
  if (step.dtype == DataType::kBool) {
    step.dtype = DataType::kUInt8;
    step.reduction = step.reduction == kSum || step.reduction == kMax ? kMax : kMin;
  } else if (IsComplex(step.dtype)) {
    step.dtype = step.dtype == DataType::kComplex64 ? DataType::kFloat32 : DataType::kFloat64;
    step.count *= 2;
  }
}

}  // namespace

Context EngineContext(Place engine_place, const Context& ctx) {
  if (ctx.place() == engine_place) return ctx;
  LODEN_REQUIRE(engine_place.is_cpu(), kInvalidArgument, "the communicator is for ", engine_place,
                ", but the Context is for ", ctx.place());
  LODEN_REQUIRE(ctx.place().backend().traits().holds_data, kDataDependent, "tensors on ",
                ctx.place(), " have no values to exchange");
  RefuseIfCapturing(ctx.stream(), "a collective that runs on the host");
  return ctx.At(engine_place);
}

CollectiveOperation::CollectiveOperation(Supervisor& supervisor, const Context& ctx,
                                         CollectiveCall call)
    : supervisor_(&supervisor),
      ctx_(ctx),
      engine_ctx_(EngineContext(supervisor.engine().place(), ctx)),
      call_(std::move(call)) {
  const int size = supervisor.engine().size();
  LODEN_REQUIRE(0 <= call_.peer && call_.peer < size, kOutOfRange, "there is no rank ", call_.peer,
                " in a communicator of ", size);
  const DataType dtype = call_.tensor().dtype();
  if (IsReduction(call_.kind)) RequireReducible(dtype, call_.reduction);
  if (call_.input) call_.input->RequirePlace(ctx.place());
  if (!call_.output && (call_.kind == kAllGather || HasBlocks(call_.kind))) {
    call_.output = Empty(ctx, ResultShape(call_, size), dtype);
  } else if (call_.output) {
    call_.output->RequirePlace(ctx.place());
    call_.output->RequireDataType(dtype);
    call_.output->RequireWritable();
    const Shape shape = call_.input ? ResultShape(call_, size) : call_.output->shape();
    LODEN_REQUIRE(call_.output->shape() == shape, kInvalidArgument, "the result has shape ", shape,
                  ", but the output has shape ", call_.output->shape());
  }
  Stage();
}

void CollectiveOperation::Stage() {
  const DataType given = call_.tensor().dtype();
  const DataType dtype = IsReduction(call_.kind) ? ReducedAs(given, supervisor_->engine()) : given;
  const auto fits = [&](const DenseTensor& tensor) {
    return tensor.is_contiguous() && dtype == given && tensor.place() == engine_ctx_.place();
  };
  const Collective kind = call_.kind;
  const std::optional<DenseTensor>& input = call_.input;
  const std::optional<DenseTensor>& output = call_.output;
  bool copies_input = input && !fits(*input);
  copies_output_ = output && !fits(*output);

  const bool may_share =
      input && output && (kind == kReduce || kind == kAllReduce || kind == kBarrier);
  if (input && output && !copies_input && !copies_output_ && MayOverlap(*input, *output) &&
      !(may_share && AreSameElements(*input, *output))) {
    (output->numel() < input->numel() ? copies_output_ : copies_input) = true;
  }

  input_ = copies_input ? Empty(engine_ctx_, input->shape(), dtype) : input;
  if (copies_input) Copy(ctx_, *input_, *input);
  if (!copies_output_) {
    output_ = output;
  } else {
    output_ = copies_input && may_share ? *input_ : Empty(engine_ctx_, output->shape(), dtype);
  }
}

CollectiveStep CollectiveOperation::MakeStep() const {
  CollectiveEngine& engine = supervisor_->engine();
  const DenseTensor& tensor = input_ ? *input_ : *output_;
  Launch launch(engine_ctx_);
  CollectiveStep step{
      .kind = call_.kind,
      .engine = &engine,
      .stream = engine_ctx_.stream(),
      .input = input_ ? static_cast<const std::byte*>(launch.ReadBytes(*input_)) : nullptr,
      .output = output_ ? static_cast<std::byte*>(launch.WriteBytes(*output_)) : nullptr,
      .dtype = tensor.dtype(),
      .count = tensor.numel() / (HasBlocks(call_.kind) ? engine.size() : 1),
      .counts = call_.rows,
      .reduction = call_.reduction,
      .peer = call_.peer};
  launch.Announce();
  for (int64_t& count : step.counts) count *= tensor.shape().Product(1, tensor.rank());
  if (IsReduction(step.kind)) ReduceAsReal(step);
  return step;
}

void CollectiveOperation::AbandonMemory() const {
  struct Abandoned {
    std::mutex mutex;
    std::vector<std::optional<DenseTensor>> tensors;
  };
  if (!engine_ctx_.place().is_cpu()) return;
  auto& abandoned = PerProcess<Abandoned>();
  const std::lock_guard lock(abandoned.mutex);
  abandoned.tensors.insert(abandoned.tensors.end(), {input_, output_});
}

void CollectiveOperation::RequireIndependent(std::span<const CollectiveOperation> operations) {
  struct Use {
    uintptr_t begin = 0;
    uintptr_t end = 0;
    bool writes = false;
    Collective kind = kBarrier;
  };
  std::vector<Use> uses;
  for (const CollectiveOperation& operation : operations) {
    const auto add = [&](const DenseTensor& tensor, bool writes) {
      const std::span<const std::byte> bytes = tensor.UnorderedExtent();
      const auto begin = reinterpret_cast<uintptr_t>(bytes.data());
      if (!bytes.empty())
        uses.push_back({begin, begin + bytes.size(), writes, operation.call_.kind});
    };
    const std::optional<DenseTensor>& input = operation.input_;
    const std::optional<DenseTensor>& output = operation.output_;
    if (output) add(*output, true);
    if (input && !(output && AreSameElements(*input, *output))) add(*input, false);
  }
  std::ranges::sort(uses, {}, &Use::begin);
  // Of those that begin earlier, the ones that reach furthest.
  Use any;
  Use write;
  for (const Use& use : uses) {
    const Use& rival = use.writes ? any : write;
    LODEN_REQUIRE(rival.end <= use.begin, kInvalidArgument, "a group's ", NameOf(rival.kind),
                  " and ", NameOf(use.kind), " share memory that one of them writes");
    if (use.end > any.end) any = use;
    if (use.writes) write = use;
  }
}

void CollectiveOperation::Start(std::span<const CollectiveOperation> operations) {
  std::vector<CollectiveStep> steps;
  auto timeout = std::chrono::milliseconds::max();
  for (const CollectiveOperation& operation : operations) {
    operation.supervisor_->ThrowIfFailed();
    timeout = std::min(timeout, operation.supervisor_->timeout());
    const DenseTensor& whole = operation.output_ ? *operation.output_ : *operation.input_;
    if (whole.numel() > 0 || IsPointToPoint(operation.call_.kind)) {
      steps.push_back(operation.MakeStep());
    }
  }
  if (steps.empty()) return;

  try {
    steps[0].engine->Run(steps, timeout);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::kInvalidArgument) throw;
    for (const CollectiveOperation& operation : operations) {
      operation.AbandonMemory();
      operation.supervisor_->Fail(error);
    }
    throw;
  }

  const CollectiveOperation* watched = nullptr;
  for (const CollectiveOperation& operation : operations) {
    const Stream& stream = operation.engine_ctx_.stream();
    if (stream.is_host() || (watched != nullptr && watched->supervisor_ == operation.supervisor_ &&
                             watched->engine_ctx_.stream() == stream)) {
      continue;
    }
    operation.supervisor_->Watch(stream, operation.call_.kind);
    watched = &operation;
  }
  for (const CollectiveOperation& operation : operations) {
    if (operation.copies_output_) Copy(operation.ctx_, *operation.call_.output, *operation.output_);
  }
}

}  // namespace loden::internal
