#pragma once

#include <cstdint>
#include <optional>

#include "loden/framework/patterns/launch.h"

namespace loden {

// Indices as kernels take them: contiguous int64, and checked to be in [0, limit) or `exempt`. One
// that is not is an error: thrown at once on the CPU, and by the next wait on a device, where a
// kernel must skip it. It borrows the tensor, and copies it only if its layout or dtype needs that.
class Indices {
 public:
  // From int32 or int64, in row-major order.
  Indices(const Context& ctx, const DenseTensor& indices, int64_t limit,
          std::optional<int64_t> exempt = std::nullopt);
  Indices(const Indices&) = delete;
  Indices& operator=(const Indices&) = delete;

  const DenseTensor& tensor() const { return *tensor_; }
  int64_t count() const { return tensor_->numel(); }
  int64_t limit() const { return limit_; }

 private:
  std::optional<DenseTensor> packed_;
  const DenseTensor* tensor_;
  int64_t limit_;
};

}  // namespace loden
