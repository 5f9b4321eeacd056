#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "loden/framework/operators/out.h"
#include "loden/framework/patterns/plan.h"

namespace loden::internal {

// Checks MapRows' operands, and holds the tensors that it makes.
class RowPass {
 public:
  RowPass(const Context& ctx, const Shape& shape, int64_t axis, bool has_sums);

  int axis() const { return axis_; }
  std::span<const Use> uses() const { return {uses_.data(), count_}; }
  // The CPU deals the rows to this many groups, by shape alone. Each has its own sums.
  int64_t groups() const { return groups_; }

  void AddInput(const DenseTensor* tensor, Role role, DataType seen_as);
  void AddOutput(Out out, Role role, DataType dtype, DataType seen_as);

  // On a device: uninitialised sums for that operand.
  const DenseTensor& MakeSums(size_t operand, int64_t groups);

  DenseTensor& made(size_t operand) { return *made_[operand]; }

 private:
  const Context& ctx_;
  const Shape& shape_;
  int axis_;
  int64_t groups_;
  size_t count_ = 0;
  std::array<const DenseTensor*, kMaxOperands> given_ = {};
  std::array<Use, kMaxOperands> uses_;
  std::array<std::optional<DenseTensor>, kMaxOperands> made_;
};

}  // namespace loden::internal
