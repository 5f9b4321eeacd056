// FBGEMM's side of the `ragged` suite. Its Python package is a set of libtorch plugins, so loading
// them here calls its operators without Python's cost.

#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/full.h>
#include <dlfcn.h>

#include <optional>
#include <stdexcept>

#include "loden/tools/bench/libtorch/bags.h"
#include "loden/tools/bench/libtorch/tensors.h"

namespace loden::bench {
namespace {

using at::Tensor;
using OptionalInt = std::optional<int64_t>;
using OptionalTensor = std::optional<Tensor>;

enum PoolingMode : uint8_t { kSum, kMean, kNone };
constexpr int64_t kFloat32 = 0;  // As FBGEMM numbers its types.

// The driver puts the folder of the plugins on the library path.
template <typename Signature>
c10::TypedOperatorHandle<Signature> Find(const std::string& plugin, const std::string& name) {
  if (dlopen(("fbgemm_gpu_" + plugin + ".so").c_str(), RTLD_NOW) == nullptr) {
    throw std::runtime_error(dlerror());
  }
  return c10::Dispatcher::singleton()
      .findSchemaOrThrow(("fbgemm::" + name).c_str(), "")
      .typed<Signature>();
}

// FBGEMM looks up several tables at once, and is told where each starts and ends.
Tensor Start() { return at::full({1}, 0, at::kLong); }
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
  constexpr int kOnHost = 3;
  const int64_t width = bags.table.size(1);
  return [=, table = bags.table.flatten().view(at::kByte), none = at::empty({0}, at::kByte),
          places = at::full({1}, kOnHost, at::kInt), start = Start(),
          types = at::full({1}, kFloat32, at::kByte), columns = Bounds(width, at::kInt)] {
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

Formulations Pool(const Bags& bags) {
  if (bags.mode == "sqrt") {
    const Tensor weights = bags.SqrtScales().flatten().repeat_interleave(bags.Lengths());
    return {Formulate("weighted_training", TrainingLookUp(bags, kSum, weights)),
            Formulate("weighted_inference", InferenceLookUp(bags, kSum, weights))};
  }
  if (bags.mode != "sum" && bags.mode != "mean") return {};
  const PoolingMode mode = bags.mode == "sum" ? kSum : kMean;
  return {Formulate("training", TrainingLookUp(bags, mode)),
          Formulate("inference", InferenceLookUp(bags, mode))};
}

Formulation SumColumn(const Bags& bags) {
  const auto op = Find<Tensor(int64_t, const Tensor&, const Tensor&)>("py", "segment_sum_csr");
  return Formulate(
      "segment_sum_csr", [=, x = bags.table.flatten()] { return op.call(1, bags.offsets, x); },
      [](const Tensor& sums) { return Describe(sums.unsqueeze(1)); });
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

}  // namespace
}  // namespace loden::bench
