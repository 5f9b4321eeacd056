// libtorch's side of the `ragged` suite: sparse rows, as a pair of ids and values or as a sparse
// tensor.

#include <ATen/ops/_sparse_coo_tensor_unsafe.h>
#include <ATen/ops/_unique.h>
#include <ATen/ops/cumsum.h>
#include <ATen/ops/unique_consecutive.h>

#include <functional>
#include <tuple>
#include <utility>

#include "loden/tools/bench/libtorch/ragged.h"

namespace loden::bench {
namespace {

using Rows = std::tuple<Tensor, Tensor>;

struct Sparse {
  explicit Sparse(const Arguments& arguments)
      : ids(Input(arguments, "ids")),
        x(Input(arguments, "x")),
        shape({arguments.Integer("height"), x.size(1)}) {}

  Tensor ids, x;
  std::vector<int64_t> shape;
  Tensor tensor =
      at::_sparse_coo_tensor_unsafe(ids.unsqueeze(0), x, shape, x.options().layout(at::kSparse));
};

Rows MergeByCoalesce(const Sparse& s) {
  const Tensor merged = s.tensor.coalesce();
  return {merged._indices().squeeze(0), merged._values()};
}

Rows MergeBySort(const Sparse& s) {
  const auto [sorted, order] = s.ids.sort();
  const auto [rows, inverse, counts] =
      at::unique_consecutive(sorted, /*return_inverse=*/false, /*return_counts=*/true);
  const Tensor offsets = counts.new_zeros(counts.size(0) + 1);
  Tensor ends = offsets.slice(0, 1);
  at::cumsum_out(ends, counts, 0);
  return {rows, Bags{"sum", s.x, order, offsets}.Pool(s.x)};
}

Rows MergeByUnique(const Sparse& s) {
  const auto [rows, inverse] = at::_unique(s.ids, /*sorted=*/true, /*return_inverse=*/true);
  const Tensor sums = s.x.new_zeros({rows.size(0), s.shape[1]});
  Squeezed(sums).scatter_add_(0, ForEachColumn(inverse, s.shape[1]), Squeezed(s.x));
  return {rows, sums};
}

constexpr std::pair<const char*, Rows (*)(const Sparse&)> kMerges[] = {
    {"coalesce", MergeByCoalesce},
    {"sort+embedding_bag", MergeBySort},
    {"unique+scatter_add", MergeByUnique}};

// The ways to add `scale` times the sparse rows to a dense tensor.
std::vector<Step> Additions(const Sparse& s, double scale) {
  const Tensor x = Squeezed(s.x);
  const Tensor index = ForEachColumn(s.ids, s.shape[1]);
  return {{"index_add",
           [=](const Tensor& dense) {
             Squeezed(dense).index_add_(0, s.ids, x, scale);
             return dense;
           }},
          {"scatter_add",
           [=](const Tensor& dense) {
             Squeezed(dense).scatter_add_(0, index, scale == 1 ? x : x.mul(scale));
             return dense;
           }},
          {"add_sparse", [=](const Tensor& dense) { return dense.add_(s.tensor, scale); }}};
}

Formulations AddToTable(const Arguments& arguments, double scale) {
  Formulations formulations;
  for (const Step& add : Additions(Sparse(arguments), scale)) {
    formulations.push_back(
        Formulate(add.name, [=, table = Input(arguments, "table")] { return add.apply(table); }));
  }
  return formulations;
}

const TorchOperation kAddToDense("add_to_dense", [](const Arguments& arguments) {
  return AddToTable(arguments, 1);
});

const TorchOperation kSgd("sparse_sgd", [](const Arguments& arguments) {
  return AddToTable(arguments, -kLearningRate);
});

const TorchOperation kToDense("to_dense", [](const Arguments& arguments) {
  const Sparse s(arguments);
  Formulations formulations;
  for (const Step& add : Additions(s, 1)) {
    formulations.push_back(Formulate(add.name, [=] { return add.apply(s.x.new_zeros(s.shape)); }));
  }
  return formulations;
});

const TorchOperation kScaleRows("scale_rows", [](const Arguments& arguments) -> Formulations {
  const Sparse s(arguments);
  return {Formulate(
      "mul", [=, scale = s.x.new_full({}, kRowScale)] { return Rows(s.ids, s.x.mul(scale)); })};
});

const TorchOperation kMergeRows("merge_rows", [](const Arguments& arguments) {
  const Sparse s(arguments);
  Formulations formulations;
  for (const auto& [name, merge] : kMerges) {
    formulations.push_back(Formulate(name, [s, merge = merge] { return merge(s); }));
  }
  return formulations;
});

const TorchOperation kAdagrad("sparse_adagrad", [](const Arguments& arguments) {
  const Sparse s(arguments);
  Formulations formulations;
  for (const auto& [name, merge] : kMerges) {
    formulations.push_back(Formulate(name, [s, merge = merge, table = Input(arguments, "table"),
                                            moments = Input(arguments, "moments")] {
      const auto [rows, gradient] = merge(s);
      const Tensor sums = moments.index_select(0, rows).addcmul_(gradient, gradient);
      moments.index_copy_(0, rows, sums);
      const Tensor divisors = sums.sqrt_().add_(kAdagradEpsilon);
      table.index_copy_(0, rows,
                        table.index_select(0, rows).addcdiv_(gradient, divisors, -kLearningRate));
      return std::tuple(table, moments);
    }));
  }
  return formulations;
});

}  // namespace
}  // namespace loden::bench
