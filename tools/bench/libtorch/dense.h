#pragma once

#include "loden/tools/bench/libtorch/tensors.h"
#include "loden/tools/bench/workloads/dense.h"

namespace loden::bench {

struct Operands : DenseOperands<at::Tensor> {
  explicit Operands(const Arguments& arguments) : DenseOperands(arguments, Input) {
    if (arguments.Has("dtype")) dtype = TypeNamed(arguments, arguments.Text("dtype"));
  }

  at::ScalarType dtype = at::kFloat;
};

using In = const Operands&;

// A row of a table: one formulation of an operation, as a lambda that captures nothing.
class Entry : TorchOperation {
 public:
  template <typename Call>
  Entry(const char* operation, const char* name, Call call) : Entry(operation, name, +call) {}

  template <typename Output>
  Entry(const char* operation, const char* name, Output (*call)(In))
      : TorchOperation(operation, [=](const Arguments& arguments) -> Formulations {
          return {Formulate(name, [call, in = Operands(arguments)] { return call(in); })};
        }) {}
};

}  // namespace loden::bench
