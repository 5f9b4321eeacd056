#include "loden/tools/bench/libtorch/bags.h"

#include <ATen/ops/_embedding_bag_forward_only.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/repeat_interleave.h>

#include "loden/tools/bench/libtorch/tensors.h"

namespace loden::bench {

Bags Bags::ForEmbedding(const Arguments& arguments) {
  return {.mode = arguments.Text("mode"),
          .table = Input(arguments, "table"),
          .ids = Input(arguments, "ids"),
          .offsets = Input(arguments, "offsets")};
}

Bags Bags::ForSequencePool(const Arguments& arguments, const std::string& rows) {
  const at::Tensor x = Input(arguments, rows);
  return {.mode = arguments.Text("mode"),
          .table = x,
          .ids = at::arange(x.size(0), at::kInt),
          .offsets = Input(arguments, "offsets").to(at::kInt)};
}

Bags Bags::ForMove(const Arguments& arguments, const std::string& rows) {
  return {.mode = "sum",
          .table = Input(arguments, rows).flatten(0, -2),
          .ids = Input(arguments, "sources"),
          .offsets = Input(arguments, "bounds")};
}

at::Tensor Bags::Lengths() const { return offsets.diff().to(at::kLong); }

at::Tensor Bags::Segments() const { return at::repeat_interleave(Lengths()); }

bool Bags::HasOneIdEach() const { return Lengths().eq(1).all().item<bool>(); }

at::Tensor Bags::SqrtScales() const {
  return Lengths().to(table.scalar_type()).rsqrt().unsqueeze(1);
}

at::Tensor Bags::Pool(const at::Tensor& rows, Mode how,
                      const std::optional<at::Tensor>& weights) const {
  return std::get<0>(
      at::_embedding_bag_forward_only(rows, ids, offsets, /*scale_grad_by_freq=*/false, how,
                                      /*sparse=*/false, weights, /*include_last_offset=*/true));
}

}  // namespace loden::bench
