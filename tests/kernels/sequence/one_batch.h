#pragma once

// A call of every operator that takes a ragged batch, and of many that do not.

#include <string>
#include <utility>
#include <vector>

#include "loden/loden.h"
#include "loden/tests/kit/kit.h"

namespace loden::test {

struct Call {
  Values operator()(const Context& ctx) const { return Operator::Get(name).Call(ctx, arguments); }

  std::string name;
  Values arguments;
  // How many tables of its own it sends: a new LoD's offsets, or where each run of rows starts.
  int64_t uploads = 0;
};

// Its tensors are on the device, and no level of its LoD is yet.
class BatchOfCalls {
 public:
  using Numbers = std::vector<int64_t>;

  explicit BatchOfCalls(Context ctx) : ctx_(std::move(ctx)) {}

  DenseTensor Floats(const Shape& shape) const {
    return RandomTensor(ctx_, shape, DataType::kFloat32, 1);
  }
  LoDTensor Ragged(const Shape& shape) const { return {Floats(shape), lod_}; }
  SelectedRows Sparse() const { return EmbeddingGrad(ctx_, dense_, ids_.values(), kHeight); }

  void AddComputing(std::vector<Call>& calls) const {
    const DenseTensor weights = Floats({kRows});
    for (const Pool mode : {Pool::kSum, Pool::kMean, Pool::kSqrt, Pool::kMax, Pool::kMin,
                            Pool::kFirst, Pool::kLast}) {
      calls.insert(calls.end(),
                   {{"sequence_pool", {x_, mode}},
                    {"sequence_pool", {LoDTensor(each_, lod_.WithoutLastLevel()), mode}},
                    {"sequence_pool_grad", {each_, x_, mode}},
                    {"pooled_embedding", {table_, ids_, mode, 0.0, 1}},
                    {"pooled_embedding_grad", {each_, table_, ids_, mode}}});
    }
    for (const char* operation : {"add", "sub", "mul", "div"}) {
      calls.push_back({"sequence_arithmetic", {x_, operation, each_}});
      calls.push_back({"sequence_arithmetic_grad", {x_, x_, operation, each_}});
    }
    const LoDTensor heads = Ragged({kRows, 2, 2});
    const LoDTensor firsts(Zeros(ctx_, dense_.shape(), DataType::kInt64), lod_);
    calls.insert(calls.end(), {{"embedding", {table_, ids_.values(), 1}},
                               {"embedding_grad", {dense_, ids_.values(), kHeight}},
                               {"weighted_pooled_embedding", {table_, ids_, weights, 1}},
                               {"weighted_pooled_embedding_grad", {each_, table_, ids_, weights}},
                               {"row_positions", {lod_}},
                               {"row_sequences", {lod_}},
                               {"sequence_softmax", {x_}},
                               {"sequence_softmax_grad", {x_, x_}},
                               {"sequence_top_k", {x_, 5}},
                               {"sequence_top_k", {x_, 2}, 1},
                               {"sequence_top_k_grad", {x_, firsts, lod_}},
                               {"sequence_attention", {heads, heads, heads, true}},
                               {"sequence_conv", {x_, Floats({12, 4}), -1, 3}},
                               {"sequence_conv_grad", {dense_, x_, Floats({12, 4}), -1, 3}}});
  }

  void AddRearranging(std::vector<Call>& calls) const {
    const DenseTensor padded = Floats({4, 5, 4});
    const DenseTensor twice = Floats({2 * kRows, 4});
    const std::vector<LoDTensor> pair = {x_, x_};
    const Numbers zeros(4);
    calls.insert(calls.end(), {{"sequence_pad", {x_}},
                               {"sequence_pad_grad", {padded, lod_}},
                               {"sequence_unpad", {padded, lod_}},
                               {"sequence_unpad_grad", {x_, 5}},
                               {"sequence_lengths", {lod_}},
                               {"sequence_mask", {lod_}},
                               {"length_mask", {ids_.values(), 3}},
                               {"sequence_reverse", {x_}},
                               {"sequence_reverse_grad", {x_}},
                               {"sequence_expand_as", {each_, lod_}},
                               {"sequence_expand_as_grad", {x_}},
                               {"sequence_enumerate", {x_, 2}},
                               {"sequence_enumerate_grad", {Ragged({kRows, 2, 4})}},
                               {"sequence_reshape", {x_, 2}},
                               {"sequence_reshape_grad", {Floats({2 * kRows, 2}), x_}},
                               {"sequence_expand", {x_, lod_}, 2},
                               {"sequence_expand_grad", {Floats({38, 4}), lod_, lod_}, 1},
                               {"sequence_concat", {pair}, 3},
                               {"sequence_concat_grad", {twice, pair}, 1},
                               {"merge_batches", {pair}, 3},
                               {"merge_batches_grad", {twice, pair}},
                               {"sequence_slice", {x_, zeros, Numbers{1, 0, 2, 1}}, 2},
                               {"sequence_slice_grad", {x_, lod_, zeros}, 1},
                               {"sequence_pick", {x_, Numbers{1, 0}}, 2},
                               {"sequence_pick_grad", {dense_, lod_, Numbers{1, 0}}, 3},
                               {"to_time_major", {x_}, 2},
                               {"to_time_major_grad", {dense_, lod_}, 2},
                               {"from_time_major", {dense_, lod_}, 2},
                               {"from_time_major_grad", {x_}, 2}});
  }

  void AddDenseAndSparse(std::vector<Call>& calls) const {
    for (const char* name : {"gelu", "tanh", "softmax", "layer_norm", "l2_normalize"})
      calls.push_back({name, {x_}});
    for (const char* name : {"add", "less", "gelu_grad", "softmax_grad", "layer_norm_grad"})
      calls.push_back({name, {x_, x_}});
    for (const char* name : {"sum", "max", "argmax", "cumsum"}) calls.push_back({name, {dense_}});
    const auto own_table = [&] { return Zeros(ctx_, table_.shape()); };
    calls.insert(calls.end(), {{"cross_entropy", {Ragged({kRows, kHeight}), ids_}},
                               {"matmul", {dense_, each_}},
                               {"top_k", {dense_, 2}},
                               {"gather", {table_, ids_.values()}},
                               {"scatter_add", {table_, ids_.values(), dense_}},
                               {"to_dense", {Sparse()}},
                               {"scale_rows", {Sparse(), 2.0}},
                               {"add_to_dense", {own_table(), Sparse()}},
                               {"sparse_sgd", {own_table(), Sparse(), 0.1}},
                               {"sparse_adagrad", {own_table(), own_table(), Sparse(), 0.1}}});
  }

  std::vector<Call> OfKnownSize() const {
    std::vector<Call> calls;
    AddComputing(calls);
    AddRearranging(calls);
    AddDenseAndSparse(calls);
    const SelectedRows listed({4, 0, 4, 1}, each_, kHeight);
    calls.push_back({"merge_rows", {std::vector{listed, listed}}, 2});
    return calls;
  }

  // The gradients are these only with a padding id, and merge_rows only if the row numbers were
  // made on the device.
  std::vector<Call> SizedByTheData() const {
    return {{"sequence_erase", {ids_, Numbers{1}}},
            {"embedding_grad", {dense_, ids_.values(), kHeight, 1}},
            {"pooled_embedding_grad", {each_, table_, ids_, Pool::kSum, 1}},
            {"weighted_pooled_embedding_grad", {each_, table_, ids_, Floats({kRows}), 1}},
            {"merge_rows", {std::vector{Sparse()}}}};
  }

 protected:
  static constexpr int64_t kRows = 10;
  static constexpr int64_t kHeight = 50;
  const Context ctx_;
  const LoD lod_ = LoD::FromLengths({{3, 1}, {2, 0, 5, 3}});
  const LoDTensor x_ = Ragged({kRows, 4});
  const DenseTensor dense_ = x_.values();
  const DenseTensor each_ = Floats({4, 4});
  const DenseTensor table_ = Floats({kHeight, 4});
  const LoDTensor ids_{RandomTensor(ctx_, {kRows}, DataType::kInt64, 2), lod_};
};

}  // namespace loden::test
