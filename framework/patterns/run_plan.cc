#include "loden/framework/patterns/run_plan.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "loden/framework/creation.h"
#include "loden/framework/patterns/convert.h"

namespace loden::internal {

void RepeatValue(double value, DataType dtype, std::span<std::byte, 16> bytes) {
  VisitDataType(dtype, [&]<typename T>(TypeTag<T>) {
    std::array<T, decltype(bytes)::extent / sizeof(T)> elements;
    elements.fill(Convert<T>(value));
    std::memcpy(bytes.data(), elements.data(), bytes.size());
  });
}

DenseTensor RunResult(const Context& ctx, RunSources sources, const Shape& shape) {
  LODEN_REQUIRE(!sources.tensors.empty(), kInvalidArgument, "there are no inputs");
  const DenseTensor& first = sources.tensors[0];
  LODEN_REQUIRE(first.rank() > 0, kInvalidArgument, "a tensor of rank 0 has no rows");
  for (size_t i = 1; i < sources.tensors.size(); ++i) {
    const DenseTensor& other = sources.tensors[i];
    LODEN_REQUIRE(
        other.dtype() == first.dtype() && other.rank() == first.rank() &&
            std::equal(first.shape().begin() + 1, first.shape().end(), other.shape().begin() + 1),
        kInvalidArgument, "the rows of input ", i, ", ", other.dtype(), " ", other.shape(),
        ", are not like those of input 0, ", first.dtype(), " ", first.shape());
  }
  return {ctx, shape, first.dtype()};
}

RunPlan::RunPlan(Launch& launch, RunSources sources, const DenseTensor& result,
                 const RunOptions& options) {
  const DenseTensor& first = sources.tensors[0];
  const int64_t width = first.shape().Product(1, first.rank());
  layout_.rows = result.numel() / std::max<int64_t>(width, 1);
  LODEN_REQUIRE(layout_.rows * width == result.numel(), kInvalidArgument, "shape ", result.shape(),
                " is not made of the rows of shape ", first.shape());
  layout_.row_stride = layout_.row_bytes = layout_.rows == 0 ? 0 : width * SizeOf(first.dtype());

  layout_.sources = nullptr;
  if (sources.tensors.size() == 1) {
    layout_.first_source = Read(launch, first, true, options.step);
  } else {
    std::ranges::transform(
        sources.tensors, table_.HostOverwrite(sources.tensors.size()).begin(),
        [&](const DenseTensor& source) { return Read(launch, source, false, options.step); });
    layout_.first_source = std::as_const(table_)[0];
    layout_.sources = launch.Read(table_);
  }
  layout_.step = static_cast<int64_t>(static_cast<uint64_t>(options.step) * layout_.row_stride);

  RepeatValue(options.fill, first.dtype(), std::as_writable_bytes(std::span(layout_.fill)));
  layout_.fill_row = nullptr;
  if (options.fill_row != nullptr) {
    options.fill_row->RequireDataType(first.dtype());
    packed_.push_back(Contiguous(launch.context(),
                                 options.fill_row->BroadcastTo(first.shape().dims().Without(0))));
    layout_.fill_row = static_cast<const std::byte*>(launch.ReadBytes(packed_.back()));
  }

  layout_.out = static_cast<std::byte*>(launch.WriteBytes(result));
  address_bits_ |= reinterpret_cast<uintptr_t>(layout_.fill_row) |
                   reinterpret_cast<uintptr_t>(layout_.out) | layout_.row_bytes |
                   layout_.row_stride | sizeof(layout_.fill);
  layout_.word_bytes = static_cast<int64_t>(address_bits_ & -address_bits_);
}

SourceBytes RunPlan::Read(Launch& launch, const DenseTensor& source, bool may_have_gaps,
                          int64_t step) {
  if (!source.is_contiguous()) {
    if (!may_have_gaps || !source.Select(0, 0).is_contiguous()) {
      packed_.push_back(Contiguous(launch.context(), source));
      return Read(launch, packed_.back(), false, step);
    }
    layout_.row_stride = source.strides()[0] * SizeOf(source.dtype());
  }
  const auto first_row = reinterpret_cast<uintptr_t>(launch.ReadBytes(source));
  if (source.numel() == 0) return {first_row, first_row};
  address_bits_ |= first_row;
  const uintptr_t last_row = first_row + (source.shape()[0] - 1) * layout_.row_stride;
  const bool backwards = (step < 0) != (layout_.row_stride < 0);
  return {first_row, backwards ? std::min(first_row, last_row)
                               : std::max(first_row, last_row) + layout_.row_bytes};
}

}  // namespace loden::internal
