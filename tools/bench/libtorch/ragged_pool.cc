// libtorch's side of the `ragged` suite: pooling and look-ups. A gradient gets for free whatever
// autograd would have saved from the forward pass.

#include <ATen/ops/_embedding_bag.h>
#include <ATen/ops/_embedding_bag_per_sample_weights_backward.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/embedding_sparse_backward.h>
#include <ATen/ops/segment_reduce.h>

#include <tuple>

#include "loden/tools/bench/libtorch/ragged.h"

namespace loden::bench {
namespace {

Formulations ByEmbeddingBag(const Bags& bags) {
  const auto pool = [&](Bags::Mode mode) {
    return Formulate("embedding_bag", [=] { return bags.Pool(bags.table, mode); });
  };
  const auto scale_sums = [&](const Tensor& scales) {
    return Formulate("embedding_bag+mul",
                     [=] { return bags.Pool(bags.table, Bags::kSum).mul_(scales); });
  };
  if (bags.mode == "sum") return {pool(Bags::kSum)};
  if (bags.mode == "max") return {pool(Bags::kMax)};
  if (bags.mode == "mean") return {pool(Bags::kMean), scale_sums(bags.SqrtScales().square())};
  if (bags.mode == "min") {
    return {Formulate("neg+embedding_bag",
                      [=] { return bags.Pool(bags.table.neg(), Bags::kMax).neg_(); })};
  }
  const Tensor weights = bags.SqrtScales().flatten().repeat_interleave(bags.Lengths());
  return {scale_sums(bags.SqrtScales()), Formulate("weighted_embedding_bag", [=] {
            return bags.Pool(bags.table, Bags::kSum, weights);
          })};
}

// The formulations that reduce rows lying in order, which `rows()` returns Squeezed.
Formulations BySegments(const Bags& bags, const std::function<Tensor()>& rows) {
  if (bags.mode == "sqrt") return {};
  const int64_t width = bags.table.size(1);
  const std::vector shape = {bags.count(), width};
  const Tensor like = Squeezed(bags.table.new_empty(shape));
  const Tensor targets = ForEachColumn(bags.Segments(), width);
  const std::string reduction =
      bags.mode == "max" || bags.mode == "min" ? "a" + bags.mode : bags.mode;
  return {FormulateAs(shape, "segment_reduce",
                      [=] {
                        return at::segment_reduce(rows(), bags.mode, {}, {}, bags.offsets,
                                                  /*axis=*/0, /*unsafe=*/true);
                      }),
          FormulateAs(shape, "scatter_reduce", [=] {
            return like.new_empty(like.sizes())
                .scatter_reduce_(0, targets, rows(), reduction, /*include_self=*/false);
          })};
}

Formulations PickRows(const Tensor& table, const Tensor& ids) {
  const int64_t width = table.size(1);
  const std::vector shape = {ids.size(0), width};
  const Tensor rows = Squeezed(table);
  const Tensor index = ForEachColumn(ids, width);
  return {FormulateAs(shape, "index_select", [=] { return rows.index_select(0, ids); }),
          FormulateAs(shape, "gather", [=] { return rows.gather(0, index); })};
}

const TorchOperation kSequencePool("sequence_pool", [](const Arguments& arguments) {
  const Bags bags = Bags::ForSequencePool(arguments);
  const Tensor offsets = bags.offsets.to(at::kLong);
  if (bags.mode == "first") return PickRows(bags.table, offsets.slice(0, 0, -1));
  if (bags.mode == "last") return PickRows(bags.table, offsets.slice(0, 1).sub(1));
  Formulations formulations = ByEmbeddingBag(bags);
  Append(formulations, BySegments(bags, [rows = Squeezed(bags.table)] { return rows; }));
  return formulations;
});

const TorchOperation kEmbedding("embedding", [](const Arguments& arguments) {
  return PickRows(Input(arguments, "table"), Input(arguments, "ids"));
});

const TorchOperation kPooledEmbedding("pooled_embedding", [](const Arguments& arguments) {
  const Bags bags = Bags::ForEmbedding(arguments);
  Formulations formulations = ByEmbeddingBag(bags);
  Append(formulations, BySegments(bags, [table = Squeezed(bags.table), ids = bags.ids] {
           return table.index_select(0, ids);
         }));
  return formulations;
});

const TorchOperation kWeighted("weighted_pooled_embedding",
                               [](const Arguments& arguments) -> Formulations {
                                 const Bags bags = Bags::ForEmbedding(arguments);
                                 const Tensor weights = Input(arguments, "weights");
                                 return {Formulate("embedding_bag", [=] {
                                   return bags.Pool(bags.table, Bags::kSum, weights);
                                 })};
                               });

// The ways from `dy` to the gradient of the rows that `bags` pools in order.
std::vector<Step> PoolGradients(const Arguments& arguments, const Bags& bags) {
  if (bags.mode == "max" || bags.mode == "min") {
    const Tensor rows = bags.mode == "max" ? bags.table : bags.table.neg();
    const Tensor winners =
        std::get<3>(at::_embedding_bag(rows, bags.ids, bags.offsets, /*scale_grad_by_freq=*/false,
                                       Bags::kMax, /*sparse=*/false, {},
                                       /*include_last_offset=*/true))
            .to(at::kLong);
    return {{"scatter", [=, shape = rows.sizes().vec()](const Tensor& dy) {
               return dy.new_zeros(shape).scatter_(0, winners, dy);
             }}};
  }
  std::vector<Step> steps = RowMovers(Bags::ForMove(arguments, "dy"));
  if (bags.mode != "mean" && bags.mode != "sqrt") return steps;
  const Tensor scales = bags.SqrtScales().pow(bags.mode == "mean" ? 2 : 1);
  for (Step& step : steps) {
    step.apply = [=, move = step.apply](const Tensor& dy) { return move(dy.mul(scales)); };
  }
  return steps;
}

const TorchOperation kSequencePoolGrad("sequence_pool_grad", [](const Arguments& arguments) {
  const Tensor dy = Input(arguments, "dy");
  Formulations formulations;
  for (const Step& step : PoolGradients(arguments, Bags::ForSequencePool(arguments))) {
    formulations.push_back(Formulate(step.name, [=] { return step.apply(dy); }));
  }
  return formulations;
});

// Here and below, sparse rows are a pair of ids and values, at less cost than a sparse tensor.
const TorchOperation kPooledEmbeddingGrad("pooled_embedding_grad", [](const Arguments& arguments) {
  const Tensor dy = Input(arguments, "dy");
  Bags bags = Bags::ForEmbedding(arguments);
  const Tensor ids = bags.ids;
  if (bags.mode == "max") {
    bags.table = bags.table.index_select(0, ids);
    bags.ids = at::arange(ids.size(0), at::kLong);
  }
  Formulations formulations;
  for (const Step& step : PoolGradients(arguments, bags)) {
    formulations.push_back(Formulate(step.name, [=] { return std::tuple(ids, step.apply(dy)); }));
  }
  return formulations;
});

const TorchOperation kWeightedGrad(
    "weighted_pooled_embedding_grad", [](const Arguments& arguments) {
      const Bags bags = Bags::ForEmbedding(arguments);
      const Tensor dy = Input(arguments, "dy");
      const Tensor weights = Input(arguments, "weights");
      const Tensor segments = bags.Segments();
      const auto dweights = [=] {
        return at::_embedding_bag_per_sample_weights_backward(dy, bags.table, bags.ids,
                                                              bags.offsets, segments, Bags::kSum);
      };
      const Bags spread = {"sum", dy, segments, at::arange(segments.size(0) + 1, at::kLong)};
      Formulations formulations = {Formulate("embedding_bag+backward", [=] {
        return std::tuple(bags.ids, spread.Pool(dy, Bags::kSum, weights), dweights());
      })};
      const std::vector<Step> look_ups = RowPickers(bags.ids, dy.size(1));
      for (size_t i = 0; const Step& pick : RowPickers(segments, dy.size(1))) {
        formulations.push_back(Formulate(pick.name + "+mul+sum", [=, look_up = look_ups[i++].apply,
                                                                  column = weights.unsqueeze(1)] {
          const Tensor rows = pick.apply(dy);
          const Tensor dots = look_up(bags.table).mul_(rows).sum(1);
          return std::tuple(bags.ids, rows.mul_(column), dots);
        }));
      }
      return formulations;
    });

// With nothing to leave out there is nothing to compute, so making the sparse tensor is the job.
const TorchOperation kEmbeddingGrad("embedding_grad", [](const Arguments& arguments) {
  const Tensor dy = Input(arguments, "dy");
  const Tensor ids = Input(arguments, "ids");
  const int64_t height = arguments.Integer("height");
  const int64_t padding = arguments.Text("mode") == "padding" ? kPaddingId : -1;
  Formulations formulations = {Formulate(
      "backward",
      [=] {
        return at::embedding_sparse_backward(dy, ids, height, padding,
                                             /*scale_grad_by_freq=*/false);
      },
      [](const Tensor& sparse) {
        return Describe(std::tuple(sparse._indices()[0], sparse._values()));
      })};
  if (padding == kPaddingId) {
    formulations.push_back(Formulate("nonzero+index_select", [=] {
      const Tensor kept = ids.ne(kPaddingId).nonzero().squeeze_(1);
      return std::tuple(ids.index_select(0, kept),
                        Squeezed(dy).index_select(0, kept).view({-1, dy.size(1)}));
    }));
  }
  return formulations;
});

}  // namespace
}  // namespace loden::bench
