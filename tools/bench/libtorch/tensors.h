#pragma once

#include <ATen/core/Tensor.h>

#include <string>
#include <utility>

#include "loden/tools/bench/harness/operation.h"

namespace loden::bench {

// An Operation that runs with the case's thread count and, unless the case says `as_shipped`, in
// InferenceMode.
class TorchOperation : Operation {
 public:
  TorchOperation(const std::string& name, Formulations (*set_up)(const Arguments&));
};

at::Tensor Input(const Arguments& arguments, const std::string& name,
                 at::ScalarType type = at::kFloat);

Result Describe(const at::Tensor& tensor);

template <typename Call>
Formulation Formulate(const std::string& name, Call call) {
  return Formulate(name, std::move(call), Describe);
}

}  // namespace loden::bench
