#pragma once

// Eigen's tensor expressions on a Context.
//
//   Launch launch(ctx);
//   auto x = AsEigenTensor(ReadAccessor<float, 2>(launch, input));
//   auto y = AsEigenTensor(WriteAccessor<float, 1>(launch, output));
//   EvaluateEigen(launch, [=](const auto& device) mutable {
//     y.device(device) = x.square().sum(Eigen::array<int, 1>{1}).sqrt();
//   });

#include <utility>

#include "loden/core/function_ref.h"
#include "loden/framework/eigen/cuda_device.h"
#include "loden/framework/eigen/tensor.h"
#include "loden/framework/operators/operator.h"
#include "loden/framework/patterns/build_kind.h"
#include "loden/framework/patterns/launch.h"

namespace loden {
namespace internal {

void WithEigenThreads(const Context& ctx, FunctionRef<void(const Eigen::ThreadPoolDevice&)> body);

}  // namespace internal

inline namespace LODEN_BUILD_KIND {

// Calls `body` with an Eigen device. On the CPU that has the Context's threads and allocator, and
// under nvcc its stream and allocator. On `sim` the call itself is queued, so `body` must hold
// copies of its maps, which come from `launch`.
//
// Eigen, not Loden, decides how the work is cut and which instructions it uses, so results may
// depend on the number of threads. On the CPU a reduction to one number uses only one.
template <typename Body>
void EvaluateEigen(const Launch& launch, Body body) {
  const Context& ctx = launch.context();
#ifdef __CUDACC__
  const internal::EigenCudaStream stream(ctx);
  launch.Announce();
  body(Eigen::GpuDevice(&stream));
  cuda::CheckLaunch(Operator::CurrentName());
#else
  if (ctx.place().is_cpu()) {
    return internal::WithEigenThreads(ctx, [&](const auto& device) { body(device); });
  }
  const BackendTraits traits = ctx.place().backend().traits();
  LODEN_REQUIRE(traits.memory_is_on_host || !traits.holds_data, kInvalidArgument,
                "host code cannot evaluate an expression on ", ctx.place(),
                ": build it with loden_kernel_library");
  launch.Announce();
  ctx.stream().Enqueue([body = std::move(body)]() mutable { body(Eigen::DefaultDevice()); });
#endif
}

}  // namespace LODEN_BUILD_KIND
}  // namespace loden
