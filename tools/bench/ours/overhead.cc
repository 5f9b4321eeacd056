// Loden's side of the `overhead` suite, which shares "add" and "sum" with `dense`.

#include "loden/tools/bench/ours/tensors.h"

namespace loden::bench {
namespace {

// Shapes are written in braces, as users do, so that checking them is part of the timed call.

const Operation kCreate("create", [](const Arguments& arguments) -> Formulations {
  const Context ctx = MakeContext(arguments);
  const auto shape = arguments.Integers("shape");
  return {Formulate(
      "default", [=] { return Empty(ctx, {shape[0], shape[1]}, DataType::kFloat32); },
      [](const DenseTensor& tensor) {
        return Result{{tensor.shape().begin(), tensor.shape().end()}, {}};
      })};
});

const Operation kSlice("slice", [](const Arguments& arguments) -> Formulations {
  const DenseTensor x = Input(arguments, "x");
  const int64_t begin = arguments.Integer("begin");
  const int64_t end = arguments.Integer("end");
  return {Formulate([=] { return x.Slice(0, begin, end); })};
});

const Operation kReshape("reshape", [](const Arguments& arguments) -> Formulations {
  const DenseTensor x = Input(arguments, "x");
  const auto shape = arguments.Integers("shape");
  return {Formulate([=] { return x.Reshape({shape[0], shape[1], shape[2]}); })};
});

const Operation kTranspose("transpose", [](const Arguments& arguments) -> Formulations {
  const DenseTensor x = Input(arguments, "x");
  return {Formulate([=] { return x.Transpose(0, 1); })};
});

template <typename Find>
Formulations CallBoxed(const Arguments& arguments, Find find) {
  const Context ctx = MakeContext(arguments);
  const DenseTensor x = Input(arguments, "x");
  const DenseTensor y = Input(arguments, "y");
  return {Formulate([=] { return find()->Call(ctx, {x, y}); })};
}

const Operation kCallByHandle("call_by_handle", [](const Arguments& arguments) {
  return CallBoxed(arguments, [add = &Operator::Get("add")] { return add; });
});

const Operation kCallByName("call_by_name", [](const Arguments& arguments) {
  return CallBoxed(arguments, [] { return &Operator::Get("add"); });
});

}  // namespace
}  // namespace loden::bench
