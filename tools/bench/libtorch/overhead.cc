// libtorch's side of the `overhead` suite, which shares "add" and "sum" with `dense`.

#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/empty.h>

#include <memory>

#include "loden/tools/bench/libtorch/tensors.h"

namespace loden::bench {
namespace {

const TorchOperation kCreate("create", [](const Arguments& arguments) -> Formulations {
  const auto shape = arguments.Integers("shape");
  return {Formulate(
      "empty", [=] { return at::empty(shape); },
      [](const at::Tensor& tensor) { return Result{tensor.sizes().vec(), {}}; })};
});

const TorchOperation kSlice("slice", [](const Arguments& arguments) -> Formulations {
  const at::Tensor x = Input(arguments, "x");
  const int64_t begin = arguments.Integer("begin");
  const int64_t end = arguments.Integer("end");
  return {Formulate("slice", [=] { return x.slice(0, begin, end); }),
          Formulate("narrow", [=] { return x.narrow(0, begin, end - begin); })};
});

const TorchOperation kReshape("reshape", [](const Arguments& arguments) -> Formulations {
  const at::Tensor x = Input(arguments, "x");
  const auto shape = arguments.Integers("shape");
  return {Formulate("reshape", [=] { return x.reshape(shape); }),
          Formulate("view", [=] { return x.view(shape); })};
});

const TorchOperation kTranspose("transpose", [](const Arguments& arguments) -> Formulations {
  const at::Tensor x = Input(arguments, "x");
  return {Formulate("transpose", [=] { return x.transpose(0, 1); }),
          Formulate("permute", [=] { return x.permute({1, 0}); })};
});

c10::OperatorHandle FindAdd() {
  return c10::Dispatcher::singleton().findSchemaOrThrow("aten::add", "Tensor");
}

// The stack is reused, as an interpreter's is, so that a call does not pay to allocate one.
template <typename Find>
Formulations CallBoxed(const Arguments& arguments, Find find) {
  const at::Tensor x = Input(arguments, "x");
  const at::Tensor y = Input(arguments, "y");
  return {Formulate("boxed", [=, stack = std::make_shared<torch::jit::Stack>()] {
    torch::jit::push(*stack, x, y, /*alpha=*/1);
    find().callBoxed(*stack);
    return torch::jit::pop(*stack).toTensor();
  })};
}

const TorchOperation kCallByHandle("call_by_handle", [](const Arguments& arguments) {
  return CallBoxed(arguments, [add = FindAdd()] { return add; });
});

const TorchOperation kCallByName("call_by_name", [](const Arguments& arguments) {
  return CallBoxed(arguments, FindAdd);
});

}  // namespace
}  // namespace loden::bench
