#include "loden/tools/bench/libtorch/tensors.h"

#include <ATen/Parallel.h>
#include <ATen/ops/empty.h>
#include <c10/core/InferenceMode.h>

namespace loden::bench {

TorchOperation::TorchOperation(const std::string& name, Formulations (*set_up)(const Arguments&))
    : Operation(name, [set_up](const Arguments& arguments) {
        // A worker is either as shipped or not for its whole life.
        static const c10::InferenceMode mode(!arguments.Has("as_shipped"));
        at::set_num_threads(static_cast<int>(arguments.Integer("threads")));
        return set_up(arguments);
      }) {}

at::Tensor Input(const Arguments& arguments, const std::string& name, at::ScalarType type) {
  at::Tensor tensor = at::empty(arguments.Integers(name), type);
  arguments.Read(name, {static_cast<std::byte*>(tensor.data_ptr()), tensor.nbytes()});
  return tensor;
}

Result Describe(const at::Tensor& tensor) {
  const at::Tensor dense = tensor.contiguous();
  const float* values = dense.const_data_ptr<float>();
  return {dense.sizes().vec(), {values, values + dense.numel()}};
}

}  // namespace loden::bench
