#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "loden/tools/bench/harness/operation.h"

namespace loden::bench {

// An Operation that runs with the case's thread count and, unless the case says `as_shipped`, in
// InferenceMode.
class TorchOperation : Operation {
 public:
  TorchOperation(const std::string& name,
                 const std::function<Formulations(const Arguments&)>& set_up);
};

// In a worker that is the reference, every float type is float64.
at::ScalarType TypeNamed(const Arguments& arguments, const std::string& name);

// The case's array, with its strides and TypeNamed its dtype.
at::Tensor Input(const Arguments& arguments, const std::string& name);

Result Describe(const at::Tensor& tensor);

template <typename Output>
Results Describe(const std::vector<Output>& outputs) {
  Results results;
  for (const Output& output : outputs) results.Append(Describe(output));
  return results;
}

template <typename... Outputs>
Results Describe(const std::tuple<Outputs...>& outputs) {
  return std::apply([](const auto&... each) { return Results{Describe(each)...}; }, outputs);
}

template <typename Call>
Formulation Formulate(const std::string& name, Call call) {
  return Formulate(name, std::move(call), [](const auto& output) { return Describe(output); });
}

}  // namespace loden::bench
