// Loden's side of the `ragged` suite.

#include "loden/tools/bench/workloads/ragged.h"

#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "loden/tools/bench/ours/tensors.h"

namespace loden::bench {
namespace {

// An array of the case, and the same with the first of the case's LoDs that covers its rows.
struct Operand {
  DenseTensor dense;
  LoDTensor ragged;
};

// Whichever of these a case has.
struct Operands {
  explicit Operands(const Arguments& arguments);

  Context ctx;
  LoD lod, other_lod;
  Operand x, y, dy, ids, query, key;
  DenseTensor table, weights, moments, lengths;
  std::vector<LoDTensor> pair;
  SelectedRows sparse;
  std::vector<int64_t> picks, starts, other_lengths, tokens;
  int64_t height = 0;
  int64_t k = 0;
  Pool pool;
  Arithmetic arithmetic;
  bool causal;
  bool from_lengths;
  std::optional<int64_t> padding_id;
};

Operands::Operands(const Arguments& arguments)
    : ctx(MakeContext(arguments)),
      lod(LoD::FromOffsets({arguments.Array<int64_t>("offsets")})),
      pool(EnumNamed<Pool>(arguments.Text("mode"))),
      arithmetic(EnumNamed<Arithmetic>(arguments.Text("mode"))),
      causal(arguments.Text("mode") == "causal"),
      from_lengths(arguments.Text("mode") == "from_lengths") {
  const auto tensor = [&](const char* name) {
    return arguments.Has(name) ? Input(arguments, name) : DenseTensor();
  };
  const auto list = [&](const char* name) {
    return arguments.Has(name) ? arguments.Array<int64_t>(name) : std::vector<int64_t>();
  };
  other_lod = lod;
  if (arguments.Has("other_offsets")) other_lod = LoD::FromOffsets({list("other_offsets")});
  const auto operand = [&](const char* name) -> Operand {
    const DenseTensor values = tensor(name);
    for (const LoD& candidate : {lod, other_lod}) {
      if (candidate.row_count() == values.extent(0)) return {values, {values, candidate}};
    }
    return {values, {}};
  };
  x = operand("x");
  y = operand("y");
  dy = operand("dy");
  ids = operand("ids");
  query = operand("query");
  key = operand("key");
  table = tensor("table");
  weights = tensor("weights");
  moments = tensor("moments");
  lengths = tensor("lengths");
  picks = list("picks");
  starts = list("starts");
  tokens = list("tokens");
  other_lengths = other_lod.lengths();
  if (arguments.Has("k")) k = arguments.Integer("k");
  if (arguments.Has("height")) height = arguments.Integer("height");
  if (arguments.Has("height") && arguments.Has("x")) sparse = {list("ids"), x.dense, height};
  if (arguments.Has("y_targets")) pair = {x.ragged, {y.dense, other_lod}};
  if (arguments.Text("mode") == "padding") padding_id = kPaddingId;
}

// A result whose offsets are checked too, since the peers must work them out.
struct WithOffsets {
  LoDTensor tensor;

  friend Results Describe(const WithOffsets& result) {
    const LoD::Level& offsets = result.tensor.lod().offsets();
    return {Describe(result.tensor),
            Describe(FromVector(std::vector(offsets.begin(), offsets.end())))};
  }
};

using In = const Operands&;
using Entry = TableEntry<Operands>;

// The gradient of an operator that only moves rows has its input in `x`, as the operator does.
const Entry kEntries[] = {
    {"sequence_pool", [](In in) { return SequencePool(in.ctx, in.x.ragged, in.pool); }},
    {"sequence_pool_grad",
     [](In in) { return SequencePoolGrad(in.ctx, in.dy.dense, in.x.ragged, in.pool); }},
    {"embedding", [](In in) { return Embedding(in.ctx, in.table, in.ids.ragged); }},
    {"embedding_grad",
     [](In in) {
       return EmbeddingGrad(in.ctx, in.dy.dense, in.ids.dense, in.height, in.padding_id);
     }},
    {"pooled_embedding",
     [](In in) { return PooledEmbedding(in.ctx, in.table, in.ids.ragged, in.pool); }},
    {"pooled_embedding_grad",
     [](In in) {
       return PooledEmbeddingGrad(in.ctx, in.dy.dense, in.table, in.ids.ragged, in.pool);
     }},
    {"weighted_pooled_embedding",
     [](In in) { return WeightedPooledEmbedding(in.ctx, in.table, in.ids.ragged, in.weights); }},
    {"weighted_pooled_embedding_grad",
     [](In in) {
       return WeightedPooledEmbeddingGrad(in.ctx, in.dy.dense, in.table, in.ids.ragged, in.weights);
     }},

    {"row_positions", [](In in) { return RowPositions(in.ctx, in.lod); }},
    {"row_sequences", [](In in) { return RowSequences(in.ctx, in.lod); }},
    {"sequence_softmax", [](In in) { return SequenceSoftmax(in.ctx, in.x.ragged); }},
    {"sequence_softmax_grad",
     [](In in) { return SequenceSoftmaxGrad(in.ctx, in.dy.ragged, in.y.ragged); }},
    {"sequence_arithmetic",
     [](In in) { return SequenceArithmetic(in.ctx, in.x.ragged, in.arithmetic, in.y.dense); }},
    {"sequence_arithmetic_grad",
     [](In in) {
       return SequenceArithmeticGrad(in.ctx, in.dy.ragged, in.x.ragged, in.arithmetic, in.y.dense);
     }},
    {"sequence_top_k", [](In in) { return SequenceTopK(in.ctx, in.x.ragged, in.k); }},
    {"sequence_top_k_grad",
     [](In in) { return SequenceTopKGrad(in.ctx, in.dy.ragged, in.ids.ragged, in.lod); }},
    {"sequence_erase",
     [](In in) { return WithOffsets{SequenceErase(in.ctx, in.ids.ragged, in.tokens)}; }},
    {"sequence_attention",
     [](In in) {
       return SequenceAttention(in.ctx, in.query.ragged, in.key.ragged, in.x.ragged, in.causal);
     }},

    {"merge_rows", [](In in) { return MergeRows(in.ctx, in.sparse); }},
    {"to_dense", [](In in) { return ToDense(in.ctx, in.sparse); }},
    {"scale_rows", [](In in) { return Scale(in.ctx, in.sparse, kRowScale); }},
    {"add_to_dense",
     [](In in) {
       AddToDense(in.ctx, in.table, in.sparse);
       return in.table;
     }},
    {"sparse_sgd",
     [](In in) {
       SparseSgd(in.ctx, in.table, in.sparse, kLearningRate);
       return in.table;
     }},
    {"sparse_adagrad",
     [](In in) {
       SparseAdagrad(in.ctx, in.table, in.moments, in.sparse, kLearningRate, kAdagradEpsilon);
       return std::tuple(in.table, in.moments);
     }},

    {"sequence_lengths", [](In in) { return SequenceLengths(in.ctx, in.lod); }},
    {"sequence_mask",
     [](In in) {
       return in.from_lengths ? LengthMask(in.ctx, in.lengths, in.lod.max_length())
                              : SequenceMask(in.ctx, in.lod);
     }},
    {"sequence_pad", [](In in) { return SequencePad(in.ctx, in.x.ragged); }},
    {"sequence_pad_grad", [](In in) { return SequencePadGrad(in.ctx, in.x.dense, in.lod); }},
    {"sequence_unpad", [](In in) { return SequenceUnpad(in.ctx, in.x.dense, in.lod); }},
    {"sequence_unpad_grad",
     [](In in) { return SequenceUnpadGrad(in.ctx, in.x.ragged, in.lod.max_length()); }},
    {"to_time_major", [](In in) { return std::get<0>(ToTimeMajor(in.ctx, in.x.ragged)); }},
    {"to_time_major_grad", [](In in) { return ToTimeMajorGrad(in.ctx, in.x.dense, in.lod); }},
    {"from_time_major", [](In in) { return FromTimeMajor(in.ctx, in.x.dense, in.lod); }},
    {"from_time_major_grad", [](In in) { return FromTimeMajorGrad(in.ctx, in.x.ragged); }},

    {"sequence_expand", [](In in) { return SequenceExpand(in.ctx, in.x.ragged, in.other_lod); }},
    {"sequence_expand_grad",
     [](In in) { return SequenceExpandGrad(in.ctx, in.x.dense, in.lod, in.other_lod); }},
    {"sequence_expand_as", [](In in) { return SequenceExpandAs(in.ctx, in.x.dense, in.lod); }},
    {"sequence_expand_as_grad", [](In in) { return SequenceExpandAsGrad(in.ctx, in.x.ragged); }},
    {"sequence_concat", [](In in) { return SequenceConcat(in.ctx, in.pair); }},
    {"sequence_concat_grad",
     [](In in) { return SequenceConcatGrad(in.ctx, in.dy.dense, in.pair); }},
    {"sequence_reverse", [](In in) { return SequenceReverse(in.ctx, in.x.ragged); }},
    {"sequence_reverse_grad", [](In in) { return SequenceReverseGrad(in.ctx, in.x.ragged); }},
    {"sequence_slice",
     [](In in) { return SequenceSlice(in.ctx, in.x.ragged, in.starts, in.other_lengths); }},
    {"sequence_slice_grad",
     [](In in) { return SequenceSliceGrad(in.ctx, in.x.ragged, in.lod, in.starts); }},
    {"sequence_reshape",
     [](In in) {
       return WithOffsets{SequenceReshape(in.ctx, in.x.ragged, in.dy.dense.extent(1))};
     }},
    {"sequence_reshape_grad",
     [](In in) { return SequenceReshapeGrad(in.ctx, in.dy.dense, in.x.ragged); }},
    {"sequence_pick", [](In in) { return SequencePick(in.ctx, in.x.ragged, in.picks); }},
    {"sequence_pick_grad",
     [](In in) { return SequencePickGrad(in.ctx, in.x.dense, in.lod, in.picks); }},
    {"merge_batches", [](In in) { return MergeBatches(in.ctx, in.pair); }},
    {"merge_batches_grad", [](In in) { return MergeBatchesGrad(in.ctx, in.dy.dense, in.pair); }},

    {"sequence_enumerate",
     [](In in) { return SequenceEnumerate(in.ctx, in.x.ragged, kWindowLength, 0, kWindowStart); }},
    {"sequence_enumerate_grad",
     [](In in) { return SequenceEnumerateGrad(in.ctx, in.x.ragged, kWindowStart); }},
    {"sequence_conv",
     [](In in) {
       return SequenceConv(in.ctx, in.x.ragged, in.weights, kWindowStart, kWindowLength);
     }},
    {"sequence_conv_grad",
     [](In in) {
       return SequenceConvGrad(in.ctx, in.dy.dense, in.x.ragged, in.weights, kWindowStart,
                               kWindowLength);
     }},
};

}  // namespace
}  // namespace loden::bench
