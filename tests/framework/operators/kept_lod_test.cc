// Kernels on dense tensors, called with ragged ones through CallOperator and by name.

#include "loden/framework/operators/registration.h"
#include "loden/tests/kit/kit.h"

namespace loden::test {
namespace {

using Float32 = TypeList<float>;

// `a`, in the shape that it and `b` broadcast to.
template <typename T>
DenseTensor Widen(const Context& ctx, const DenseTensor& a, const DenseTensor& b, Out out) {
  return out.Deliver(ctx, Clone(ctx, a.BroadcastTo(BroadcastShapes(a.shape(), b.shape()))));
}
LODEN_REGISTER_KERNEL("test::widen", Widen, Float32, ElementWise("a"), ElementWise("b"), "out");

template <DenseOrRagged A, DenseOrRagged B>
RaggedIfAny<A, B> CallWiden(const Context& ctx, const A& a, const B& b, Out out = {}) {
  return CallOperator<"test::widen", RaggedIfAny<A, B>>(ctx, a, b, out);
}

template <typename T>
std::tuple<DenseTensor, DenseTensor> ColumnAndRow(const Context& /*ctx*/, const DenseTensor& x,
                                                  int64_t column,
                                                  const std::optional<DenseTensor>& /*plain*/) {
  return {x.Select(-1, column), x.Select(0, 0)};
}
LODEN_REGISTER_KERNEL("test::column_and_row", ColumnAndRow, Float32, RowWise("x"), "column",
                      "plain");

template <DenseOrRagged T>
std::tuple<T, DenseTensor> CallColumnAndRow(const Context& ctx, const T& x, int64_t column) {
  return CallOperator<"test::column_and_row", std::tuple<T, DenseTensor>>(
      ctx, x, column, std::optional<DenseTensor>());
}

LoDTensor Ragged(const Context& ctx, const Shape& shape, const std::vector<int64_t>& lengths) {
  return {TensorOf(ctx, Iota(shape.numel()), shape), LoD::FromLengths({lengths})};
}

LODEN_TEST(ElementWise, KeepsTheLoDOfAnyRaggedArgument) {
  const LoDTensor x = Ragged(ctx(), {3, 1}, {2, 0, 1});
  const DenseTensor row = TensorOf(ctx(), {7, 8});
  EXPECT_THAT(CallWiden(ctx(), row, row), TensorEq(row));
  EXPECT_THAT(CallWiden(ctx(), x, row), TensorEq({0, 0, 1, 1, 2, 2}).WithLoD(x.lod()));
  EXPECT_THAT(CallWiden(ctx(), row, x), TensorEq({7, 8, 7, 8, 7, 8}).WithLoD(x.lod()));
  EXPECT_EQ(&CallWiden(ctx(), x, row).lod().offsets(), &x.lod().offsets());
  EXPECT_THAT(CallWiden(ctx(), x, Ragged(ctx(), {3, 1}, {2, 0, 1})), TensorEq(x));
  const LoDTensor no_levels(x.values(), LoD());
  EXPECT_THAT(CallWiden(ctx(), no_levels, x), TensorEq(x));
  EXPECT_THAT(CallWiden(ctx(), x, no_levels), TensorEq(x));
  EXPECT_THAT(CallWiden(ctx(), Ragged(ctx(), {0, 1}, {}), row),
              TensorEq({}).WithShape({0, 2}).WithLengths({{}}));
}

LODEN_TEST(ElementWise, WritesToARaggedOutput) {
  const LoDTensor x = Ragged(ctx(), {3}, {2, 1});
  const LoDTensor result = CallWiden(ctx(), TensorOf(ctx(), {5}), x, x);
  EXPECT_THAT(x, TensorEq({5, 5, 5}));
  EXPECT_TRUE(result.values().IsAliasOf(x.values()));
}

TEST(ElementWise, RefusesRowsThatDoNotLineUp) {
  const Context cpu;
  const LoDTensor x = Ragged(cpu, {3}, {2, 1});
  LODEN_EXPECT_ERROR(CallWiden(cpu, x, Ragged(cpu, {3}, {1, 2})), kInvalidArgument,
                     "test::widen: 'b' has the LoD [[0, 1, 3]], not [[0, 2, 3]]");
  LODEN_EXPECT_ERROR(CallWiden(cpu, x, Zeros(cpu, {3, 3})), kInvalidArgument,
                     "shape [3, 3] would not keep the rows");
  LODEN_EXPECT_ERROR(CallWiden(cpu, x, Ragged(cpu, {3, 1}, {2, 1})), kInvalidArgument,
                     "would not keep the rows");
  LODEN_EXPECT_ERROR(CallWiden(cpu, Ragged(cpu, {1}, {1}), Zeros(cpu, {4})), kInvalidArgument,
                     "would not keep the rows");
}

LODEN_TEST(RowWise, PutsTheLoDOnTheFirstOutputsOnly) {
  const LoDTensor x = Ragged(ctx(), {3, 2}, {1, 2});
  const auto [column, row] = CallColumnAndRow(ctx(), x, 1);
  EXPECT_THAT(column, TensorEq({1, 3, 5}).WithLoD(x.lod()));
  EXPECT_THAT(row, TensorEq({0, 1}));
  EXPECT_THAT(std::get<0>(CallColumnAndRow(ctx(), x.values(), 0)), TensorEq({0, 2, 4}));
}

TEST(RowWise, IsInferredAndCheckedByName) {
  const Context cpu;
  const Operator& op = Operator::Get("test::column_and_row");
  const LoDTensor x = Ragged(cpu, {3, 2}, {1, 2});
  EXPECT_EQ(op.Infer({x, 0}).value_or(Values()).at(0).As<LoDTensor>().lod(), x.lod());
  LODEN_EXPECT_ERROR(op.Call(cpu, {Ragged(cpu, {3}, {1, 2}), 0}), kInvalidArgument,
                     "its last axis runs across its sequences");
  LODEN_EXPECT_ERROR(op.Call(cpu, {x, 0, x}), kInvalidArgument, "'plain' must be tensor");
}

TEST(CallOperator, NamesWhatIsWrong) {
  const Context cpu;
  const DenseTensor x = Zeros(cpu, {1, 1});
  LODEN_EXPECT_ERROR(CallOperator<"test::absent">(cpu, x), kNotFound, "no operator 'test::absent'");
  LODEN_EXPECT_ERROR(CallOperator<"test::widen">(cpu, x), kInvalidArgument,
                     "signature is not that of the kernel, test::widen(");
  LODEN_EXPECT_ERROR(CallColumnAndRow(cpu, x, 1), kOutOfRange, "test::column_and_row: index 1");
}

}  // namespace
}  // namespace loden::test
