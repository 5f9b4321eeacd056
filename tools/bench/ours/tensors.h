#pragma once

#include <string>
#include <utility>

#include "loden/loden.h"
#include "loden/tools/bench/harness/operation.h"

namespace loden::bench {

// A stock Context for the case's place, but with the case's thread count.
Context MakeContext(const Arguments& arguments);

template <typename T = float>
DenseTensor Input(const Arguments& arguments, const std::string& name) {
  return FromVector(arguments.Array<T>(name), arguments.Integers(name));
}

Result Describe(const DenseTensor& tensor);
inline Result Describe(const LoDTensor& tensor) { return Describe(tensor.values()); }
inline Result Describe(const Values& outputs) { return Describe(outputs[0].As<DenseTensor>()); }

template <typename Call>
Formulation Formulate(Call call) {
  return Formulate("default", std::move(call), [](const auto& output) { return Describe(output); });
}

}  // namespace loden::bench
