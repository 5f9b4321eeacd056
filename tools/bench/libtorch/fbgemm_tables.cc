// FBGEMM's side of the `ragged` suite: what its embedding tables can do.

#include <ATen/ops/arange.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/full.h>

#include <bit>
#include <optional>
#include <tuple>

#include "loden/tools/bench/libtorch/fbgemm.h"

namespace loden::bench {
namespace {

using OptionalInt = std::optional<int64_t>;
using OptionalTensor = std::optional<Tensor>;

enum PoolingMode : uint8_t { kSum, kMean, kNone };
constexpr int64_t kFloat32 = 0;  // As FBGEMM numbers its types.
constexpr int kOnHost = 3;

// FBGEMM looks up several tables at once, and is told where each starts and ends.
Tensor Start() { return at::full({1}, 0, at::kLong); }
Tensor Places() { return at::full({1}, kOnHost, at::kInt); }
Tensor Bounds(int64_t size, at::ScalarType type) { return at::arange(2, type).mul(size); }

// Each of the next three returns a call that does the look-up.

auto TrainingLookUp(const Bags& bags, PoolingMode mode, const Tensor& weights = Tensor()) {
  const auto op =
      Find<Tensor(Tensor, Tensor, Tensor, c10::SymInt, Tensor, Tensor, Tensor, int64_t, Tensor,
                  int64_t)>("tbe_common", "split_embedding_codegen_forward_cpu");
  const int64_t width = bags.table.size(1);
  return [=, table = bags.table.flatten(), start = Start(), columns = Bounds(width, at::kInt),
          rows = Bounds(bags.table.size(0), at::kLong)] {
    return op.call(table, start, columns, width, rows, bags.ids, bags.offsets, mode, weights,
                   kFloat32);
  };
}

auto InferenceLookUp(const Bags& bags, PoolingMode mode, const OptionalTensor& weights = {}) {
  const auto op = Find<Tensor(Tensor, Tensor, Tensor, Tensor, Tensor, Tensor, int64_t, int64_t,
                              int64_t, int64_t, int64_t, int64_t, Tensor, Tensor, int64_t,
                              OptionalTensor, int64_t, OptionalTensor, OptionalTensor, OptionalInt,
                              OptionalInt, OptionalInt, OptionalInt)>(
      "tbe_inference", "int_nbit_split_embedding_codegen_lookup_function");
  const int64_t width = bags.table.size(1);
  return [=, table = bags.table.flatten().view(at::kByte), none = at::empty({0}, at::kByte),
          places = Places(), start = Start(), types = at::full({1}, kFloat32, at::kByte),
          columns = Bounds(width, at::kInt)] {
    return op.call(table, none, places, start, types, columns, width, 0, 0, 0, 0, width, bags.ids,
                   bags.offsets, mode, weights, kFloat32, {}, {}, /*row_alignment=*/1, 0, -1, -1);
  };
}

auto UnpooledLookUp(const Bags& bags) {
  const auto op = Find<Tensor(const Tensor&, const Tensor&, int64_t, const Tensor&, const Tensor&,
                              const Tensor&, int64_t)>("tbe_common",
                                                       "split_embedding_nobag_codegen_forward_cpu");
  return [=, table = bags.table.flatten(), start = Start(),
          rows = Bounds(bags.table.size(0), at::kLong)] {
    return op.call(table, start, bags.table.size(1), rows, bags.ids, bags.offsets, kFloat32);
  };
}

Formulations Weighted(const Bags& bags, const Tensor& weights) {
  return {Formulate("weighted_training", TrainingLookUp(bags, kSum, weights)),
          Formulate("weighted_inference", InferenceLookUp(bags, kSum, weights))};
}

Formulations Pool(const Bags& bags) {
  if (bags.mode == "sqrt") {
    return Weighted(bags, bags.SqrtScales().flatten().repeat_interleave(bags.Lengths()));
  }
  if (bags.mode != "sum" && bags.mode != "mean") return {};
  const PoolingMode mode = bags.mode == "sum" ? kSum : kMean;
  return {Formulate("training", TrainingLookUp(bags, mode)),
          Formulate("inference", InferenceLookUp(bags, mode))};
}

Formulation SumColumn(const Bags& bags) {
  const auto op = Find<Tensor(int64_t, const Tensor&, const Tensor&)>("py", "segment_sum_csr");
  return FormulateAs({bags.count(), 1}, "segment_sum_csr",
                     [=, x = bags.table.flatten()] { return op.call(1, bags.offsets, x); });
}

const TorchOperation kSequencePool("sequence_pool", [](const Arguments& arguments) {
  const Bags bags = Bags::ForSequencePool(arguments);
  Formulations formulations = Pool(bags);
  if (bags.mode == "sum" && bags.table.size(1) == 1) formulations.push_back(SumColumn(bags));
  return formulations;
});

const TorchOperation kEmbedding("embedding", [](const Arguments& arguments) -> Formulations {
  const Bags bags = Bags::ForEmbedding(arguments);
  return {Formulate("training", UnpooledLookUp(bags)),
          Formulate("inference", InferenceLookUp(bags, kNone))};
});

const TorchOperation kPooledEmbedding("pooled_embedding", [](const Arguments& arguments) {
  return Pool(Bags::ForEmbedding(arguments));
});

const TorchOperation kWeighted("weighted_pooled_embedding", [](const Arguments& arguments) {
  return Weighted(Bags::ForEmbedding(arguments), Input(arguments, "weights"));
});

const TorchOperations kMoves(MoveOperations(), [](const Arguments& arguments) {
  const Bags bags = Bags::ForMove(arguments);
  const auto shape = arguments.Integers("shape");
  Formulations formulations = {FormulateAs(shape, "training", TrainingLookUp(bags, kSum)),
                               FormulateAs(shape, "inference", InferenceLookUp(bags, kSum))};
  if (bags.HasOneIdEach()) {
    formulations.push_back(FormulateAs(shape, "unpooled_training", UnpooledLookUp(bags)));
    formulations.push_back(FormulateAs(shape, "unpooled_inference", InferenceLookUp(bags, kNone)));
  }
  return formulations;
});

// Pooling's gradient looks up `dy`, with a weight for each row in two modes.
const TorchOperations kPoolGrads(
    {"sequence_pool_grad", "pooled_embedding_grad"},
    [](const Arguments& arguments) -> Formulations {
      const std::string& mode = arguments.Text("mode");
      if (mode == "max" || mode == "min") return {};
      const Bags bags = Bags::ForMove(arguments, "dy");
      Tensor weights;
      if (mode == "mean" || mode == "sqrt") {
        const Tensor lengths = Input(arguments, "offsets").diff();
        weights = lengths.pow(mode == "mean" ? -1.0 : -0.5).repeat_interleave(lengths);
      }
      const Tensor ids = arguments.Has("ids") ? Input(arguments, "ids") : Tensor();
      const auto describe = [=](const Tensor& values) {
        return ids.defined() ? Describe(std::tuple(ids, values)) : Results(Describe(values));
      };
      return {Formulate("training", TrainingLookUp(bags, kSum, weights), describe),
              Formulate("inference",
                        InferenceLookUp(bags, kSum,
                                        weights.defined() ? OptionalTensor(weights) : std::nullopt),
                        describe)};
    });

const TorchOperation kWeightedGrad(
    "weighted_pooled_embedding_grad", [](const Arguments& arguments) -> Formulations {
      const auto op = Find<Tensor(Tensor, Tensor, Tensor, Tensor, Tensor, Tensor, Tensor)>(
          "tbe_common", "split_embedding_codegen_grad_indice_weights_cpu");
      const Bags bags = Bags::ForEmbedding(arguments);
      const Tensor dy = Input(arguments, "dy");
      const Bags spread = {"sum", dy, bags.Segments(), at::arange(bags.ids.size(0) + 1, at::kLong)};
      return {Formulate(
          "training",
          [=, values = TrainingLookUp(spread, kSum, Input(arguments, "weights")),
           table = bags.table.flatten(), start = Start(), columns = Bounds(dy.size(1), at::kInt)] {
            return std::tuple(bags.ids, values(),
                              op.call(dy, table, start, columns, bags.ids, bags.offsets, Tensor()));
          })};
    });

// An optimiser is fused with a look-up's gradient. This is one bag of all the sparse rows.
struct Update {
  explicit Update(const Arguments& arguments)
      : table(Input(arguments, "table")),
        flat(table.flatten()),
        x(Input(arguments, "x")),
        ids(Input(arguments, "ids")) {}

  Tensor table, flat, x, ids;
  Tensor rows = Bounds(table.size(0), at::kLong);
  Tensor offsets = Bounds(ids.size(0), at::kLong);
  Tensor places = Places();
  Tensor start = Start();
  int64_t bits = static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(table.size(0))));
};

Formulations Descend(const Arguments& arguments, double learning_rate) {
  const auto op =
      Find<void(Tensor, Tensor, Tensor, Tensor, int64_t, Tensor, int64_t, Tensor, Tensor, bool,
                Tensor)>("tbe_training_backward", "split_embedding_nobag_backward_codegen_sgd_cpu");
  return {
      Formulate("sgd", [=, u = Update(arguments), rate = at::full({}, learning_rate, at::kFloat)] {
        op.call(u.x, u.flat, u.places, u.start, u.x.size(1), u.rows, u.bits, u.ids, u.offsets,
                /*stochastic_rounding=*/false, rate);
        return u.table;
      })};
}

const TorchOperation kAddToDense("add_to_dense",
                                 [](const Arguments& arguments) { return Descend(arguments, -1); });

const TorchOperation kSgd("sparse_sgd", [](const Arguments& arguments) {
  return Descend(arguments, kLearningRate);
});

const TorchOperation kAdagrad("sparse_adagrad", [](const Arguments& arguments) -> Formulations {
  const auto op = Find<void(Tensor, Tensor, Tensor, Tensor, int64_t, Tensor, int64_t, Tensor,
                            Tensor, bool, Tensor, Tensor, Tensor, Tensor, double)>(
      "tbe_training_backward", "split_embedding_nobag_backward_codegen_adagrad_cpu");
  const Tensor moments = Input(arguments, "moments");
  return {Formulate("adagrad", [=, u = Update(arguments), flat = moments.flatten(),
                                rate = at::full({}, kLearningRate, at::kFloat)] {
    op.call(u.x, u.flat, u.places, u.start, u.x.size(1), u.rows, u.bits, u.ids, u.offsets,
            /*stochastic_rounding=*/false, flat, u.places, u.start, rate, kAdagradEpsilon);
    return std::tuple(u.table, moments);
  })};
});

}  // namespace
}  // namespace loden::bench
