#include "loden/tools/bench/libtorch/tensors.h"

#include <ATen/Parallel.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/take.h>
#include <c10/core/InferenceMode.h>

#include <map>

namespace loden::bench {
namespace {

at::ScalarType StoredType(const std::string& name) {
  static const std::map<std::string, at::ScalarType> types = {{"bool", at::kBool},
                                                              {"int32", at::kInt},
                                                              {"int64", at::kLong},
                                                              {"bfloat16", at::kBFloat16},
                                                              {"float32", at::kFloat}};
  return types.at(name);
}

}  // namespace

TorchOperation::TorchOperation(const std::string& name,
                               const std::function<Formulations(const Arguments&)>& set_up)
    : Operation(name, [set_up](const Arguments& arguments) {
        // A worker is either as shipped or not for its whole life.
        static const c10::InferenceMode mode(!arguments.Has("as_shipped"));
        at::set_num_threads(static_cast<int>(arguments.Integer("threads")));
        return set_up(arguments);
      }) {}

at::ScalarType TypeNamed(const Arguments& arguments, const std::string& name) {
  const at::ScalarType type = StoredType(name);
  return arguments.Has("in_float64") && at::isFloatingType(type) ? at::kDouble : type;
}

at::Tensor Input(const Arguments& arguments, const std::string& name) {
  const std::string& type = arguments.Text(name + ".dtype");
  const auto item_size = static_cast<int64_t>(at::elementSize(StoredType(type)));
  const at::Tensor memory = at::empty({arguments.FileSize(name) / item_size}, StoredType(type));
  arguments.Read(name, {static_cast<std::byte*>(memory.data_ptr()), memory.nbytes()});
  return memory.to(TypeNamed(arguments, type))
      .as_strided(arguments.Integers(name), arguments.Integers(name + ".strides"));
}

Result Describe(const at::Tensor& tensor) {
  const int64_t count = tensor.numel();
  const at::Tensor sample =
      at::take(tensor, at::arange(0, count, SampleStep(count), at::kLong)).to(at::kFloat);
  const float* values = sample.const_data_ptr<float>();
  return {tensor.sizes().vec(), {values, values + sample.numel()}};
}

}  // namespace loden::bench
