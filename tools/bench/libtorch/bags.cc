#include "loden/tools/bench/libtorch/bags.h"

#include <ATen/ops/arange.h>

#include "loden/tools/bench/libtorch/tensors.h"

namespace loden::bench {

Bags Bags::ForEmbedding(const Arguments& arguments) {
  return {.mode = arguments.Text("mode"),
          .table = Input(arguments, "table"),
          .ids = Input(arguments, "ids"),
          .offsets = Input(arguments, "offsets")};
}

Bags Bags::ForSequencePool(const Arguments& arguments) {
  const at::Tensor x = Input(arguments, "x");
  return {.mode = arguments.Text("mode"),
          .table = x,
          .ids = at::arange(x.size(0), at::kInt),
          .offsets = Input(arguments, "offsets").to(at::kInt)};
}

at::Tensor Bags::Lengths() const { return offsets.diff().to(at::kLong); }

at::Tensor Bags::SqrtScales() const { return Lengths().to(at::kFloat).rsqrt().unsqueeze(1); }

}  // namespace loden::bench
