// libtorch's side of the `ragged` suite.

#include <ATen/ops/_embedding_bag_forward_only.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/repeat_interleave.h>
#include <ATen/ops/segment_reduce.h>

#include <optional>

#include "loden/tools/bench/libtorch/bags.h"
#include "loden/tools/bench/libtorch/tensors.h"

namespace loden::bench {
namespace {

enum BagMode : uint8_t { kBagSum, kBagMean, kBagMax };

at::Tensor EmbeddingBag(const Bags& bags, const at::Tensor& table, BagMode mode,
                        const std::optional<at::Tensor>& weights = std::nullopt) {
  return std::get<0>(at::_embedding_bag_forward_only(table, bags.ids, bags.offsets,
                                                     /*scale_grad_by_freq=*/false, mode,
                                                     /*sparse=*/false, weights,
                                                     /*include_last_offset=*/true));
}

Formulations ByEmbeddingBag(const Bags& bags) {
  const auto pool = [&](BagMode mode) {
    return Formulate("embedding_bag", [=] { return EmbeddingBag(bags, bags.table, mode); });
  };
  const auto scale_sums = [&](const at::Tensor& scales) {
    return Formulate("embedding_bag+mul",
                     [=] { return EmbeddingBag(bags, bags.table, kBagSum).mul_(scales); });
  };
  if (bags.mode == "sum") return {pool(kBagSum)};
  if (bags.mode == "max") return {pool(kBagMax)};
  if (bags.mode == "mean") return {pool(kBagMean), scale_sums(bags.SqrtScales().square())};
  if (bags.mode == "min") {
    return {Formulate("neg+embedding_bag",
                      [=] { return EmbeddingBag(bags, bags.table.neg(), kBagMax).neg_(); })};
  }
  const at::Tensor weights = bags.SqrtScales().flatten().repeat_interleave(bags.Lengths());
  return {scale_sums(bags.SqrtScales()), Formulate("weighted_embedding_bag", [=] {
            return EmbeddingBag(bags, bags.table, kBagSum, weights);
          })};
}

// Several kernels have a faster path for a vector than for a matrix of one column, so they get
// the vector, and their output is viewed as a column again outside the timed call.
at::Tensor Squeezed(const at::Tensor& rows) { return rows.squeeze(1); }

Result DescribeRows(const at::Tensor& rows) { return Describe(rows.reshape({rows.size(0), -1})); }

// Adds the formulations that reduce rows lying in order, which `rows()` returns Squeezed.
template <typename Rows>
void AddSegmentReductions(const Bags& bags, Rows rows, Formulations& formulations) {
  if (bags.mode == "sqrt") return;
  const std::string mode = bags.mode;
  const at::Tensor offsets = bags.offsets;
  formulations.push_back(Formulate(
      "segment_reduce",
      [=] {
        return at::segment_reduce(rows(), mode, {}, {}, offsets, /*axis=*/0, /*unsafe=*/true);
      },
      DescribeRows));

  const at::Tensor example = rows();
  const at::Tensor segments = at::repeat_interleave(bags.Lengths());
  const at::Tensor targets =
      example.dim() == 1 ? segments : segments.unsqueeze(1).expand_as(example);
  const std::string reduction = mode == "max" || mode == "min" ? "a" + mode : mode;
  std::vector<int64_t> shape = example.sizes().vec();
  shape[0] = offsets.size(0) - 1;
  formulations.push_back(Formulate(
      "scatter_reduce",
      [=] {
        return at::empty(shape).scatter_reduce_(0, targets, rows(), reduction,
                                                /*include_self=*/false);
      },
      DescribeRows));
}

Formulations GatherRows(const at::Tensor& table, const at::Tensor& ids) {
  const at::Tensor rows = Squeezed(table);
  const at::Tensor index = rows.dim() == 1 ? ids : ids.unsqueeze(1).expand({-1, table.size(1)});
  return {Formulate(
              "index_select", [=] { return rows.index_select(0, ids); }, DescribeRows),
          Formulate("gather", [=] { return rows.gather(0, index); }, DescribeRows)};
}

const TorchOperation kSequencePool("sequence_pool", [](const Arguments& arguments) {
  const Bags bags = Bags::ForSequencePool(arguments);
  const at::Tensor offsets = bags.offsets.to(at::kLong);
  if (bags.mode == "first") return GatherRows(bags.table, offsets.slice(0, 0, -1));
  if (bags.mode == "last") return GatherRows(bags.table, offsets.slice(0, 1).sub(1));
  Formulations formulations = ByEmbeddingBag(bags);
  AddSegmentReductions(bags, [rows = Squeezed(bags.table)] { return rows; }, formulations);
  return formulations;
});

const TorchOperation kEmbedding("embedding", [](const Arguments& arguments) {
  return GatherRows(Input(arguments, "table"), Input(arguments, "ids"));
});

const TorchOperation kPooledEmbedding("pooled_embedding", [](const Arguments& arguments) {
  const Bags bags = Bags::ForEmbedding(arguments);
  Formulations formulations = ByEmbeddingBag(bags);
  AddSegmentReductions(
      bags, [table = Squeezed(bags.table), ids = bags.ids] { return table.index_select(0, ids); },
      formulations);
  return formulations;
});

}  // namespace
}  // namespace loden::bench
