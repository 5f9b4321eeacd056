// Worked values, errors and costs. moves_test.cc has the same operators on random batches.

#include "loden/core/sim/sim.h"
#include "loden/framework/lod_batches.h"
#include "loden/loden.h"
#include "loden/tests/kit/kit.h"

namespace loden::test {
namespace {

using testing::ElementsAre;

constexpr int64_t kHuge = int64_t{1} << 62;

LoD Of(std::initializer_list<std::vector<int64_t>> lengths) { return LoD::FromLengths(lengths); }

LoDTensor Ragged(const Context& ctx, const Doubles& values,
                 std::initializer_list<std::vector<int64_t>> lengths) {
  return {TensorOf(ctx, values), Of(lengths)};
}

LODEN_TEST(Expand, RepeatsSequencesOrRows) {
  EXPECT_THAT(SequenceExpand(ctx(), Ragged(ctx(), {1, 2, 3}, {{1, 2}}), Of({{2, 1}})),
              TensorEq({1, 1, 2, 3}).WithLengths({{1, 1, 2}}));
  EXPECT_THAT(
      SequenceExpand(ctx(), Ragged(ctx(), {1, 2, 3}, {{1, 1}, {1, 2}}), Of({{0, 2}, {5, 5}}), 0),
      TensorEq({2, 3, 2, 3}).WithLengths({{0, 2}, {2, 2}}));
  const LoDTensor rows(TensorOf(ctx(), {1, 2}), LoD());
  const LoD reference = Of({{2, 1}, {1, 0, 3}});
  const LoDTensor repeated = SequenceExpand(ctx(), rows, reference, 0);
  EXPECT_THAT(repeated, TensorEq({1, 1, 2}).WithLoD(LoD()));
  EXPECT_THAT(SequenceExpandGrad(ctx(), repeated.values(), LoD(), reference, 0), TensorEq({2, 2}));
  EXPECT_THAT(SequenceExpandAs(ctx(), TensorOf(ctx(), {1, 2, 3}), Of({{2, 0, 1}})),
              TensorEq({1, 1, 3}).WithLengths({{2, 0, 1}}));
}

LODEN_TEST(Expand, ItsGradientKeepsALongSumAccurate) {
  constexpr int64_t kRepeats = 300'000;
  for (const DataType dtype : {DataType::kBFloat16, DataType::kFloat32}) {
    const DenseTensor dy = TensorOf(ctx(), {0.48}, dtype).BroadcastTo({2 * kRepeats + 1});
    const double term = ValuesOf(dy.Select(0, 0))[0];
    EXPECT_THAT(SequenceExpandGrad(ctx(), dy, Of({{2, 1, 1}}), Of({{kRepeats, 0, 1}})),
                TensorClose({term * kRepeats, term * kRepeats, 0, term}));
  }
}

LODEN_TEST(Pad, FillsWithAValueOrARow) {
  const LoDTensor x = Ragged(ctx(), {1, 2, 3}, {{2, 0, 1}});
  const DenseTensor padded = SequencePad(ctx(), x);
  EXPECT_THAT(padded, TensorEq({1, 2, 0, 0, 3, 0}).WithShape({3, 2}));
  EXPECT_THAT(SequenceLengths(ctx(), x.lod()), TensorEq({2, 0, 1}).WithDataType(DataType::kInt64));
  EXPECT_THAT(SequenceUnpad(ctx(), padded, x.lod()), TensorEq(x));
  EXPECT_THAT(SequencePad(ctx(), x, {.length = 3, .value = 9, .time_major = true}),
              TensorEq({1, 9, 3, 2, 9, 9, 9, 9, 9}));
  const LoDTensor pairs(TensorOf(ctx(), {1, 2}, {1, 2}), Of({{0, 1}}));
  EXPECT_THAT(SequencePad(ctx(), pairs, {.row = TensorOf(ctx(), {7, 8})}), TensorEq({7, 8, 1, 2}));
  EXPECT_THAT(SequencePad(ctx(), pairs, {.row = TensorOf(ctx(), {7})}), TensorEq({7, 7, 1, 2}));
}

LODEN_TEST(Mask, IsOneBeforeEachLength) {
  const Doubles expected = {1, 1, 0, 0, 0, 0, 1, 1, 1};
  EXPECT_THAT(SequenceMask(ctx(), Of({{2, 0, 5}}), 3),
              TensorEq(expected).WithShape({3, 3}).WithDataType(DataType::kBool));
  EXPECT_THAT(SequenceMask(ctx(), Of({{1, 2}})), TensorEq({1, 0, 1, 1}));
  const DenseTensor lengths = TensorOf(ctx(), {2, -4, 5}, {3, 1}, DataType::kInt32);
  for (const DataType dtype : RealDataTypes()) {
    EXPECT_THAT(LengthMask(ctx(), lengths, 3, dtype),
                TensorEq(expected).WithShape({3, 1, 3}).WithDataType(dtype));
  }
}

LODEN_TEST(Rearrange, GivesTheWorkedValues) {
  const Context& c = ctx();
  EXPECT_THAT(SequenceConcat(c, {Ragged(c, {1, 2, 3}, {{2, 1}}), Ragged(c, {8, 9}, {{0, 2}})}),
              TensorEq({1, 2, 3, 8, 9}).WithLengths({{2, 3}}));
  EXPECT_THAT(SequenceReverse(c, Ragged(c, {1, 2, 3, 4, 5}, {{2, 3}})), TensorEq({2, 1, 5, 4, 3}));
  EXPECT_THAT(SequenceSlice(c, Ragged(c, {1, 2, 3, 4, 5}, {{3, 2}}), {1, 0}, {2, 1}),
              TensorEq({2, 3, 4}).WithLengths({{2, 1}}));
  const LoDTensor x = Ragged(c, {1, 2, 3, 4}, {{3, 1}});
  EXPECT_THAT(SequenceEnumerate(c, x, 2), TensorEq({1, 2, 2, 3, 3, 0, 4, 0}).WithShape({4, 2}));
  EXPECT_THAT(SequenceConv(c, x, TensorOf(c, {1, 10, 100}, {3, 1}), -1, 3),
              TensorEq({210, 321, 32, 40}).WithShape({4, 1}).WithLengths({{3, 1}}));
  const auto [steps, order] = ToTimeMajor(c, Ragged(c, Iota(6), {{2, 3, 1}}));
  EXPECT_THAT(steps, TensorEq({2, 0, 5, 3, 1, 4}).WithLengths({{3, 2, 1}}));
  EXPECT_THAT(order, ElementsAre(1, 0, 2));
}

LODEN_TEST(Reshape, IsAView) {
  const LoDTensor x(TensorOf(ctx(), Iota(12), {6, 2}), Of({{2}, {2, 4}}));
  const LoDTensor y = SequenceReshape(ctx(), x, 4);
  EXPECT_THAT(y, TensorEq(Iota(12)).WithShape({3, 4}).WithLengths({{2}, {1, 2}}));
  EXPECT_TRUE(y.values().IsAliasOf(x.values()));
  EXPECT_THAT(SequenceReshapeGrad(ctx(), y.values(), x), TensorEq(x));
  EXPECT_THAT(SequenceReshape(ctx(), {Scattered(ctx(), x.values()), Of({{3, 0, 3}})}, 3),
              TensorEq(Iota(12)).WithShape({4, 3}).WithLengths({{2, 0, 2}}));
}

LODEN_TEST(Batches, ArePickedAtAnyLevelAndMerged) {
  const LoDTensor x = Ragged(ctx(), Iota(6), {{2, 1}, {1, 2, 3}});
  EXPECT_THAT(SequencePick(ctx(), x, {1, 0}),
              TensorEq({3, 4, 5, 0, 1, 2}).WithLengths({{1, 2}, {3, 1, 2}}));
  EXPECT_THAT(SequencePick(ctx(), x, {1, 1, 0}, -1),
              TensorEq({1, 2, 1, 2, 0}).WithLengths({{2, 2, 1}}));
  EXPECT_THAT(MergeBatches(ctx(), SplitBatch(x, 3)), TensorEq(x));
  EXPECT_THAT(AppendBatch(ctx(), x, SliceSequences(x, 0, 1, 2)),
              TensorEq({0, 1, 2, 3, 4, 5, 3, 4, 5}).WithLengths({{2, 1, 1}, {1, 2, 3, 3}}));
}

LODEN_TEST(Rearrange, TakesEqualLoDsThatWereBuiltApart) {
  const LoDTensor a = Ragged(ctx(), {1, 2}, {{2}, {1, 1}});
  const LoDTensor b = Ragged(ctx(), {3, 4}, {{2}, {1, 1}});
  EXPECT_THAT(SequenceConcat(ctx(), {a, b}), TensorEq({1, 3, 2, 4}).WithLengths({{2}, {2, 2}}));
  EXPECT_THAT(Add(ctx(), a, b), TensorEq({4, 6}).WithLoD(a.lod()));
}

TEST(Rearrange, NamesWhatIsWrong) {
  const Context c;
  const LoDTensor x = Ragged(c, {1, 2, 3}, {{2, 1}});
  const DenseTensor& v = x.values();
  const LoD& lod = x.lod();
  const LoDTensor flat(v, LoD());
  const DenseTensor filter = TensorOf(c, {1, 2}, {2, 1});
  const auto refuses = [](FunctionRef<void()> call, const char* text) {
    EXPECT_THAT(call, testing::ThrowsMessage<Error>(testing::HasSubstr(text)));
  };
  refuses([&] { SequenceReverse(c, {v, LoD::FromOffsets({{0, 2, 0}})}); }, "level 0, position 2");
  refuses([&] { SequenceReverse(c, flat); }, "sequence_reverse: the input has no sequences");
  refuses([&] { SequenceReverse(Context("sim"), x); }, "move it with To()");
  refuses([&] { SequencePad(c, x, {.length = 1}); }, "to 1 rows: the longest sequence has 2");
  refuses([&] { SequencePad(c, x, {.length = kHuge}); }, "overflow");
  refuses([&] { SequencePad(c, x, {.row = v}); }, "broadcast");
  refuses([&] { SequencePad(c, x, {.row = Zeros(c, {}, DataType::kInt8)}); }, "not int8");
  refuses([&] { SequenceUnpad(c, filter, lod); }, "[2, 1] does not hold 2 sequences of up to 2");
  refuses([&] { SequenceUnpad(c, v, lod); }, "shape [3] does not hold");
  refuses([&] { SequenceMask(c, lod, -1); }, "length -1");
  refuses([&] { LengthMask(c, v, 2); }, "float32");
  refuses([&] { SequenceExpand(c, x, Of({{1}})); },
          "2 sequences to expand, but the reference has 1");
  refuses([&] { SequenceExpand(c, x, lod, 1); }, "no level 1");
  refuses([&] { SequenceExpand(c, x, Of({{kHuge, 1}})); }, "too many");
  refuses([&] { SequenceExpandGrad(c, v, lod, lod); }, "'dy' must have 5 rows");
  refuses([&] { SequenceExpandAs(c, v, lod); }, "'x' must have 2 rows, not shape [3]");
  refuses([&] { SequenceConcat(c, {}); }, "no inputs");
  refuses([&] { SequenceConcat(c, {x, {v, Of({{3}})}}); }, "input 1 has 1 sequences, not 2");
  refuses([&] { SequenceConcat(c, {x, {v, Of({{2}, {2, 1}})}}); }, "input 1 groups");
  refuses([&] { SequenceConcat(c, {x, Cast(c, x, DataType::kInt32)}); }, "input 1, int32 [3]");
  refuses([&] { SequenceConcatGrad(c, v, {x, x}); }, "'dy' must have 6 rows");
  refuses([&] { SequenceSlice(c, x, {0}, {1, 1}); }, "1 offsets for 2 sequences");
  refuses([&] { SequenceSlice(c, x, {0, 1}, {1, 1}); }, "position 1 do not fit in sequence 1");
  refuses([&] { SequenceSlice(c, x, {-1, 0}, {1, 1}); }, "position -1");
  refuses([&] { SequenceSliceGrad(c, x, lod, {1, 0}); }, "do not fit in sequence 0");
  refuses([&] { SequenceReshape(c, x, 2); }, "sequence 1 has 1 elements");
  refuses([&] { SequenceReshape(c, x, 0); }, "width 0");
  refuses([&] { SequencePick(c, x, {0, 2}); }, "index 2 at position 1");
  refuses([&] { SequencePickGrad(c, v, lod, {0}); }, "'dy' must have 2 rows");
  refuses([&] { MergeBatches(c, {}); }, "no batches");
  refuses([&] { AppendBatch(c, x, flat); }, "depth 0, not 1");
  refuses([&] { AppendBatch(c, x, {filter, Of({{2}})}); }, "are not like those of input 0");
  refuses([&] { FromTimeMajor(c, filter, lod); }, "must have 3 rows");
  refuses([&] { SequenceEnumerate(c, x, 0); }, "cannot have 0 rows");
  refuses([&] { SequenceEnumerate(c, x, 2, 0, -kHuge); }, "rows away");
  refuses([&] { SequenceEnumerateGrad(c, x); }, "[rows, length, ...]");
  refuses([&] { SequenceConv(c, x, filter, 0, 3); }, "must be [3, n], not of shape [2, 1]");
  refuses([&] { SequenceConvGrad(c, v, x, filter, 0, 2); }, "must have shape [3, 1]");
}

struct Call {
  const char* name;
  Values arguments;
};

std::vector<Call> EveryCall(const Context& ctx) {
  using Numbers = std::vector<int64_t>;
  const LoD lod = Of({{2, 1}, {2, 0, 2}});
  const auto random = [&](const Shape& shape) {
    return RandomTensor(ctx, shape, DataType::kFloat32, 1);
  };
  const DenseTensor v = random({4, 2});
  const LoDTensor x(v, lod);
  const std::vector<LoDTensor> both = {x, x};
  return {{"sequence_expand", {x, lod}},
          {"sequence_expand_grad", {random({8, 2}), lod, lod}},
          {"sequence_expand_as", {random({3, 2}), lod}},
          {"sequence_expand_as_grad", {x}},
          {"sequence_pad", {x}},
          {"sequence_pad_grad", {random({3, 2, 2}), lod}},
          {"sequence_unpad", {random({2, 3, 2}), lod, true}},
          {"sequence_unpad_grad", {x, 5, true}},
          {"sequence_lengths", {lod}},
          {"sequence_mask", {lod}},
          {"length_mask", {TensorOf(ctx, {1, 2}, DataType::kInt64), 3}},
          {"sequence_concat", {both}},
          {"sequence_concat_grad", {random({8, 2}), both}},
          {"sequence_reverse", {x}},
          {"sequence_reverse_grad", {x}},
          {"sequence_slice", {x, Numbers{1, 0, 0}, Numbers{1, 0, 2}}},
          {"sequence_slice_grad", {x, lod, Numbers{0, 0, 0}}},
          {"sequence_reshape", {x, 4}},
          {"sequence_reshape_grad", {random({2, 4}), x}},
          {"sequence_pick", {x, Numbers{1, 1}}},
          {"sequence_pick_grad", {v, lod, Numbers{1, 1}}},
          {"merge_batches", {both}},
          {"merge_batches_grad", {random({8, 2}), both}},
          {"to_time_major", {x}},
          {"to_time_major_grad", {v, lod}},
          {"from_time_major", {v, lod}},
          {"from_time_major_grad", {x}},
          {"sequence_enumerate", {x, 3}},
          {"sequence_enumerate_grad", {x}},
          {"sequence_conv", {x, v, -1, 2}},
          {"sequence_conv_grad", {v, x, v, -1, 2}}};
}

LODEN_TEST(Rearrange, InfersWhatItReturns) {
  for (const Call& call : EveryCall(ctx())) {
    const Operator& op = Operator::Get(call.name);
    const Values actual = op.Call(ctx(), call.arguments);
    const Values inferred = op.Infer(call.arguments).value_or(Values());
    EXPECT_EQ(StrJoin(inferred), StrJoin(actual)) << call.name;
    if (actual[0].kind() == ValueKind::kLoDTensor) {
      EXPECT_EQ(inferred.at(0).As<LoDTensor>().lod(), actual[0].As<LoDTensor>().lod());
    }
  }
}

TEST(RearrangeOnADevice, NeverBlocksTheHost) {
  const Context ctx = Context("sim").WithNewStream();
  const std::vector<Call> calls = EveryCall(ctx);
  ctx.Synchronize();
  sim::Gate gate(ctx.stream());
  const sim::Counters before = sim::ReadCounters();
  for (const Call& call : calls) Operator::Get(call.name).Call(ctx, call.arguments);
  gate.Open();
  ctx.Synchronize();
  EXPECT_EQ((sim::ReadCounters() - before).downloads, 0);
}

TEST(RearrangeOnADevice, UploadsALevelOnce) {
  const Context sim("sim");
  const LoDTensor x(TensorOf(sim, Iota(4), {4, 1}), Of({{2}, {3, 1}}));
  const DenseTensor filter = TensorOf(sim, {1, 2}, {2, 1});
  const Usage usage = Measure(sim, [&](const Context& ctx) {
    for (int round = 0; round < 20; ++round) {
      const LoDTensor y = SequenceUnpad(ctx, SequencePad(ctx, SequenceReverse(ctx, x)), x.lod());
      SequenceEnumerate(ctx, SequenceConv(ctx, y, filter, 0, 2), 2);
      SequenceExpandAs(ctx, SequenceMask(ctx, y.lod()), y.lod());
    }
  });
  EXPECT_THAT(usage, testing::AllOf(Uploads(1), Downloads(0)));
}

}  // namespace
}  // namespace loden::test
