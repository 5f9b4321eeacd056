#include "loden/framework/operators/operator.h"

#include "loden/tests/core/support.h"
#include "loden/tests/kit/errors.h"
#include "loden/tests/kit/tensors.h"
#include "test_operators.h"

namespace loden::test {
namespace {

using Tensors = std::vector<DenseTensor>;

const Operator& Op(std::string_view name) { return Operator::Get(StrCat("test::", name)); }

const DenseTensor& TensorIn(const Values& results, size_t position = 0) {
  return results.at(position).As<DenseTensor>();
}

TEST(Schema, ComesFromTheSignature) {
  EXPECT_EQ(StrCat(Op("affine").schema()),
            "test::affine(tensor x, float scale = 2, tensor? bias = none) -> tensor");
  EXPECT_EQ(StrCat(Op("accumulate").schema()), "test::accumulate(tensor& total, tensor x)");
  EXPECT_EQ(StrCat(Op("halve").schema()),
            "test::halve(tensor x, int axis = 0) -> tensor, tensor, int");
  EXPECT_EQ(StrCat(Op("running_totals").schema()),
            "test::running_totals(tensor_list terms) -> tensor_list");
  EXPECT_EQ(StrCat(Op("echo").schema()),
            "test::echo(dtype dtype, dims dims, string side = left, bool flag = false, "
            "string text = hi, int? count = none) -> string");
}

TEST(Operators, AreFoundByTheirWholeName) {
  EXPECT_THAT(Operator::Names(), testing::IsSupersetOf({"copy", "test::affine"}));
  EXPECT_EQ(Operator::Find("test::affine"), &Op("affine"));
  for (const char* name : {"", "test::aff", "test::affine/cpu"})
    EXPECT_EQ(Operator::Find(name), nullptr) << name;
  LODEN_EXPECT_ERROR(Operator::Get("afine"), kNotFound, "test::affine");
}

TEST(Operators, AMissingKernelListsThoseThatExist) {
  const Context cpu;
  LODEN_EXPECT_ERROR(affine(cpu, Zeros(cpu, {1}, DataType::kInt8), 1, {}), kNotFound,
                     "test::affine: no kernel for int8 on cpu: there are cpu (float32), sim (");
  LODEN_EXPECT_ERROR(Op("echo").Call(Context("sim"), {DataType::kInt64, Dims{}}), kNotFound,
                     "no kernel for int64 on sim: there are cpu (float32, int64)");
}

TEST(Operators, ATypedCallWithTheWrongSignatureIsRefused) {
  const TypedOperator<DenseTensor(const DenseTensor&)> wrong("test::affine");
  LODEN_EXPECT_ERROR(wrong(Context(), DenseTensor()), kInvalidArgument, "float scale = 2");
}

TEST(Operators, AttributesOfEveryKindArriveAndADtypePicksTheKernel) {
  const auto echo = [](Arguments<Value> positional, Arguments<NamedValue> named) {
    return Op("echo").Call(Context(), positional, named)[0].As<std::string>();
  };
  EXPECT_EQ(echo({DataType::kFloat32, Dims{2}}, {}), "float32 [2] 0 0 hi -1");
  EXPECT_EQ(echo({DataType::kInt64, Dims{}, "right", true}, {{"count", 7}, {"text", "yo"}}),
            "int64 [] 1 1 yo 7");
  LODEN_EXPECT_ERROR(echo({DataType::kInt64, Dims{}, "up"}, {}), kInvalidArgument,
                     "test::echo: 'up' is not one of left, right");
}

TEST(Operators, BadArgumentListsAreExplained) {
  const Context cpu;
  const DenseTensor x;
  const Operator& op = Op("affine");
  LODEN_EXPECT_ERROR(op.Call(cpu, {}), kInvalidArgument, "test::affine: 'x' is missing");
  LODEN_EXPECT_ERROR(op.Call(cpu, {x, 1, x, 1}), kInvalidArgument, "4 arguments are too many");
  LODEN_EXPECT_ERROR(op.Call(cpu, {x}, {{"scael", 1}}), kInvalidArgument, "no 'scael'");
  LODEN_EXPECT_ERROR(op.Call(cpu, {x, 1}, {{"scale", 1}}), kInvalidArgument, "given twice");
  LODEN_EXPECT_ERROR(op.Call(cpu, {x, "big"}), kInvalidArgument, "must be float, not string");
  LODEN_EXPECT_ERROR(op.Call(cpu, {std::nullopt}), kInvalidArgument, "must be tensor, not none");
  LODEN_EXPECT_ERROR(Op("halve").Call(cpu, {x, 0.5}), kInvalidArgument, "must be int, not float");
  LODEN_EXPECT_ERROR(Value(1).As<double>(), kInvalidArgument, "expected float, not int");
}

class Calls : public testing::TestWithParam<std::string> {
 protected:
  const Context ctx_{GetParam()};
  const DenseTensor x_ = TensorOf(ctx_, {1, 2, 3, 4}, {2, 2});
};
INSTANTIATE_TEST_SUITE_P(, Calls, testing::Values("cpu", "sim"),
                         [](const auto& test) { return test.param; });

TEST_P(Calls, TakeArgumentsByPositionNameAndDefault) {
  const Operator& op = Op("affine");
  EXPECT_TRUE(Holds(affine(ctx_, x_, 10, x_.Select(0, 0)), {11, 22, 31, 42}));
  EXPECT_TRUE(Holds(TensorIn(op.Call(ctx_, {x_})), {2, 4, 6, 8}));
  EXPECT_TRUE(Holds(TensorIn(op.Call(ctx_, {x_, 3, std::nullopt})), {3, 6, 9, 12}));
  EXPECT_TRUE(Holds(TensorIn(op.Call(ctx_, {}, {{"bias", x_}, {"x", x_}})), {3, 6, 9, 12}));
}

TEST_P(Calls, ReturnSeveralOutputs) {
  const Values halves = Op("halve").Call(ctx_, {x_}, {{"axis", -1}});
  ASSERT_EQ(halves.size(), 3);
  EXPECT_TRUE(Holds(TensorIn(halves, 0), {1, 3}));
  EXPECT_TRUE(Holds(TensorIn(halves, 1), {2, 4}));
  EXPECT_EQ(halves[2].As<int64_t>(), 1);
}

TEST_P(Calls, WriteTheirArguments) {
  EXPECT_TRUE(Op("accumulate").Call(ctx_, {x_, x_.Transpose()}).empty());
  EXPECT_TRUE(Holds(x_, {2, 5, 5, 8}));
  LODEN_EXPECT_ERROR(Op("accumulate").Call(ctx_, {x_.ReadOnly(), x_}), kFailedPrecondition,
                     "test::accumulate: cannot write");
}

TEST_P(Calls, TakeAndReturnLists) {
  const Values totals = Op("running_totals").Call(ctx_, {Tensors{x_, x_, x_}});
  EXPECT_TRUE(Holds(totals[0].As<Tensors>().at(2), {3, 6, 9, 12}));
  EXPECT_TRUE(Op("running_totals").Call(ctx_, {Tensors{}})[0].As<Tensors>().empty());
}

TEST_P(Calls, NeverMoveATensorSilently) {
  const DenseTensor elsewhere = Zeros(Context("sim:1"), {2, 2});
  LODEN_EXPECT_ERROR(affine(ctx_, elsewhere, 1, {}), kInvalidArgument, "not on sim:1");
  LODEN_EXPECT_ERROR(affine(ctx_, x_, 1, elsewhere), kInvalidArgument, "not on sim:1");
}

TEST_P(Calls, AreInferredWithoutTouchingData) {
  ctx_.Synchronize();
  const Meter meter;
  const DenseTensor huge = x_.BroadcastTo({int64_t{1} << 40, 2, 2});
  const Values inferred = Op("affine").Infer({x_}, {{"bias", huge}}).value_or(Values());
  EXPECT_EQ(TensorIn(inferred).shape(), huge.shape());
  EXPECT_EQ(TensorIn(inferred).place(), Place("meta"));

  const LoDTensor ragged(x_, LoD::FromLengths({{3}, {1, 0, 1}}));
  const auto result = Op("lengths").Infer({ragged}).value_or(Values()).at(0).As<LoDTensor>();
  EXPECT_EQ(result.values().shape(), Shape({3}));
  EXPECT_EQ(result.dtype(), DataType::kInt64);
  EXPECT_EQ(result.lod(), LoD::FromLengths({{3}}));

  const DenseTensor bad_ids = FromVector<int32_t>({7, 8, 9});
  EXPECT_EQ(TensorIn(Op("take").Infer({x_, bad_ids}).value_or(Values())).shape(), Shape({3, 2}));
  EXPECT_TRUE(Op("running_totals").Infer({Tensors{x_, x_}}).has_value());
  EXPECT_TRUE(Op("accumulate").Infer({x_, x_}).has_value());
  EXPECT_EQ(meter.Read(), sim::Counters());
  EXPECT_TRUE(Holds(x_, {1, 2, 3, 4}));
}

TEST_P(Calls, AreInferredWithTheSameErrors) {
  LODEN_EXPECT_ERROR(Op("affine").Infer({x_, 1, Zeros(ctx_, {3})}), kInvalidArgument, "[3]");
  LODEN_EXPECT_ERROR(Op("accumulate").Infer({x_.ReadOnly(), x_}), kFailedPrecondition, "read-only");
  LODEN_EXPECT_ERROR(Op("accumulate").Infer({x_.BroadcastTo({2, 2, 2}), x_}), kInvalidArgument,
                     "overlap");
}

TEST_P(Calls, MayHaveShapesThatAreUnknown) {
  EXPECT_FALSE(Op("positives").Infer({x_}).has_value());
  EXPECT_FALSE(Op("echo").Infer({DataType::kInt64, Dims{}}).has_value());
  EXPECT_TRUE(Holds(TensorIn(Op("positives").Call(ctx_, {TensorOf(ctx_, {-1, 5})})), {5}));
}

}  // namespace
}  // namespace loden::test
