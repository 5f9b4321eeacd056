// libtorch's side of the `classify` case: the model of tools/examples/classifier.h, with gradients
// by autograd and by hand.

#include <ATen/core/grad_mode.h>
#include <ATen/ops/_unique.h>
#include <ATen/ops/cross_entropy_loss.h>
#include <ATen/ops/embedding_bag.h>
#include <ATen/ops/nll_loss.h>
#include <ATen/ops/one_hot.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/unique_consecutive.h>
#include <c10/core/InferenceMode.h>

#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "loden/tools/bench/libtorch/ragged.h"

namespace loden::bench {
namespace {

// The example's settings. If they differed, so would the losses.
constexpr int64_t kBatchSize = 32;
constexpr double kWordRate = 0.3;
constexpr double kHeadRate = 0.003;
constexpr double kFirstMoment = 0.001;

// With all that follows from its offsets and labels.
struct Batch {
  Bags bags;
  Tensor labels;
  Tensor one_hot;
  Tensor lines = bags.Segments();  // Each word's.
  Tensor lengths = bags.Lengths().to(one_hot.scalar_type()).unsqueeze(1);
};

std::vector<Batch> InBatches(const Arguments& arguments, const Tensor& head) {
  const Tensor ids = Input(arguments, "ids");
  const Tensor offsets = Input(arguments, "offsets");
  std::vector<Batch> batches;
  for (const Tensor& labels : Input(arguments, "labels").split(kBatchSize)) {
    const Tensor part = offsets.narrow(0, std::ssize(batches) * kBatchSize, kBatchSize + 1);
    const Tensor words = ids.slice(0, part[0].item<int64_t>(), part[-1].item<int64_t>());
    batches.push_back({{"mean", {}, words, part.sub(part[0])},
                       labels,
                       at::one_hot(labels, head.size(1)).to(head.scalar_type())});
  }
  return batches;
}

// The ways to overwrite rows.
using Put = void (*)(const Tensor& table, const Tensor& rows, const Tensor& values);
const std::pair<const char*, Put> kPuts[] = {
    {"index_copy",
     [](auto& table, auto& rows, auto& values) { table.index_copy_(0, rows, values); }},
    {"as_complex", [](auto& table, auto& rows, auto& values) {  // A quarter as many elements.
       table.view(at::kComplexDouble).index_copy_(0, rows, values.view(at::kComplexDouble));
     }}};

struct Model {
  Model(int64_t words, const Tensor& first_head, Put put_rows)
      : put(put_rows),
        table(first_head.new_zeros({words, first_head.size(0)})),
        moments(table.new_full(table.sizes(), kFirstMoment)),
        head(first_head.clone()) {}

  // A row may repeat, if it has its whole gradient each time.
  void Update(const Tensor& rows, const Tensor& drows, const Tensor& dhead) const {
    head.add_(dhead, -kHeadRate);
    const Tensor sums = moments.index_select(0, rows).addcmul_(drows, drows);
    put(moments, rows, sums);
    const Tensor divisors = sums.sqrt_().add_(kAdagradEpsilon);
    put(table, rows, table.index_select(0, rows).addcdiv_(drows, divisors, -kWordRate));
  }

  Put put;
  Tensor table, moments, head;
  Tensor zeros = {};  // Of the table's shape, for a step that needs it.
};

Tensor StepByAutograd(Model& model, const Batch& batch) {
  const Tensor lines = std::get<0>(
      at::embedding_bag(model.table.requires_grad_(), batch.bags.ids, batch.bags.offsets,
                        /*scale_grad_by_freq=*/false, Bags::kMean, /*sparse=*/true, {},
                        /*include_last_offset=*/true));
  const Tensor loss = at::cross_entropy_loss(lines.mm(model.head.requires_grad_()), batch.labels,
                                             {}, at::Reduction::Sum);
  loss.backward();
  const at::NoGradGuard no_grad;
  const Tensor dtable = model.table.grad().coalesce();
  model.Update(dtable._indices().squeeze(0), dtable._values(), model.head.grad());
  model.table.mutable_grad().reset();
  model.head.mutable_grad().reset();
  return loss.detach();
}

// Given the gradient of each line's words, a Merge returns rows and their gradients.
using Rows = std::tuple<Tensor, Tensor>;
using Merge = Rows (*)(Model&, const Batch&, const Tensor& shares);

Rows MergeBySort(Model& /*model*/, const Batch& batch, const Tensor& shares) {
  const auto [sorted, order] = batch.bags.ids.sort();
  const auto [rows, inverse, counts] =
      at::unique_consecutive(sorted, /*return_inverse=*/false, /*return_counts=*/true);
  const Tensor offsets = counts.new_zeros(counts.size(0) + 1);
  offsets.slice(0, 1).copy_(counts).cumsum_(0);
  return {rows, Bags{"sum", shares, batch.lines.index_select(0, order), offsets}.Pool(shares)};
}

Rows MergeByUnique(Model& /*model*/, const Batch& batch, const Tensor& shares) {
  const auto [rows, inverse] =
      at::_unique(batch.bags.ids, /*sorted=*/false, /*return_inverse=*/true);
  const Tensor sums = shares.new_zeros({rows.size(0), shares.size(1)});
  return {rows, sums.index_add_(0, inverse, shares.index_select(0, batch.lines))};
}

Rows MergeInDenseTable(Model& model, const Batch& batch, const Tensor& shares) {
  if (!model.zeros.defined()) model.zeros = model.table.new_zeros(model.table.sizes());
  const Tensor& ids = batch.bags.ids;
  const Tensor sums =
      model.zeros.index_add_(0, ids, shares.index_select(0, batch.lines)).index_select(0, ids);
  model.put(model.zeros, ids, sums.new_zeros(sums.sizes()));
  return {ids, sums};
}

template <Merge merge>
Tensor StepByHand(Model& model, const Batch& batch) {
  const Tensor lines = batch.bags.Pool(model.table, Bags::kMean);
  const Tensor log_softmax = lines.mm(model.head).log_softmax(1);
  Tensor loss = at::nll_loss(log_softmax, batch.labels, {}, at::Reduction::Sum);
  const Tensor dscores = log_softmax.exp_().sub_(batch.one_hot);
  const auto [rows, drows] = merge(model, batch, dscores.mm(model.head.t()).div_(batch.lengths));
  model.Update(rows, drows, lines.t().mm(dscores));
  return loss;
}

Formulation Training(const Arguments& arguments, const std::string& name,
                     Tensor (*step)(Model&, const Batch&), Put put) {
  const bool infers = c10::InferenceMode::is_enabled() && step != StepByAutograd;
  const c10::InferenceMode inputs_mode(infers);
  const Tensor head = Input(arguments, "head");
  return Formulate(name, [=, batches = InBatches(arguments, head),
                          words = arguments.Integer("words"), steps = arguments.Integer("steps")] {
    const c10::InferenceMode mode(infers);
    Model model(words, head, put);
    Tensors losses(steps);
    for (int64_t i = 0; i < steps; ++i) losses[i] = step(model, batches[i % std::ssize(batches)]);
    return at::stack(losses).div_(kBatchSize);
  });
}

// The first is also the reference.
const TorchOperation kClassify("classify", [](const Arguments& arguments) {
  Formulations formulations;
  for (const auto& [name, step] : {std::pair("autograd+", &StepByAutograd),
                                   {"by_hand+sort+", StepByHand<MergeBySort>},
                                   {"by_hand+unique+", StepByHand<MergeByUnique>},
                                   {"by_hand+dense_table+", StepByHand<MergeInDenseTable>}}) {
    for (const auto& [put_name, put] : kPuts)
      formulations.push_back(Training(arguments, std::string(name) + put_name, step, put));
  }
  return formulations;
});

}  // namespace
}  // namespace loden::bench
