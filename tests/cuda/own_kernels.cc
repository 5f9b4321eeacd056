#include "loden/tests/cuda/own_kernels.h"

#include "loden/core/arithmetic.h"
#include "loden/framework/creation.h"
#include "loden/framework/patterns/cuda/launch.h"

namespace loden::test {
namespace {

__global__ void AddOne(int64_t count, const float* x, float* y) {
  const int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < count) y[i] = x[i] + 1;
}

__global__ void Store(float* target) { *target = 1; }

}  // namespace

DenseTensor PlusOne(const Context& ctx, const DenseTensor& x, unsigned threads_per_block) {
  const DenseTensor y = Empty(ctx, x.shape());
  const auto blocks = static_cast<unsigned>(CeilDiv(x.numel(), threads_per_block));
  Launch launch(ctx);
  cuda::LaunchKernel(launch, AddOne, blocks, threads_per_block, x.numel(), launch.Read<float>(x),
                     launch.Write<float>(y));
  return y;
}

void WriteToNull(const Context& ctx) {
  cuda::LaunchKernel(Launch(ctx), Store, 1, 1U, static_cast<float*>(nullptr));
}

}  // namespace loden::test
