// What all the stock operators promise alike.

#include "loden/loden.h"
#include "loden/tests/kit/targets.h"
#include "loden/tests/kit/tensors.h"

namespace loden::test {
namespace {

struct Call {
  const char* name;
  Values arguments;
};

// Each is large enough to be shared between threads.
std::vector<Call> LargeCalls(const Context& ctx, DataType dtype) {
  const DenseTensor x = RandomTensor(ctx, {1201, 129}, dtype, 1);
  const DenseTensor flat = x.Reshape({-1});
  const DenseTensor ids = RandomTensor(ctx, {1201}, DataType::kInt64, 2);
  const LoD lod = LoD::FromLengths({{2, 3}, {200, 0, 800, 1, 200}});
  return {{"add", {x, x.Select(0, 3)}},
          {"gelu", {x.Transpose()}},
          {"sum", {x}},
          {"sum", {x, Dims{0}}},
          {"sum", {x, Dims{1}, true}},
          {"l2_normalize", {x}},
          {"l2_normalize", {flat}},
          {"matmul", {x, x.Slice(0, 0, 31).Transpose()}},
          {"embedding", {x, ids}},
          {"sequence_pool", {LoDTensor(x, lod), Pool::kMean}},
          {"pooled_embedding", {x, LoDTensor(ids, lod), Pool::kSqrt}}};
}

DenseTensor TensorIn(const Values& results) {
  const Value& result = results.at(0);
  return result.kind() == ValueKind::kTensor ? result.As<DenseTensor>()
                                             : result.As<LoDTensor>().values();
}

LODEN_SUITE_ON_EVERY_TARGET(EveryOperator);

TEST_P(EveryOperator, GivesTheSameBitsWithAnyNumberOfThreads) {
  for (const DataType dtype : {DataType::kFloat32, DataType::kFloat64}) {
    for (const Call& call : LargeCalls(ctx(), dtype)) {
      const auto run_with = [&](int threads) {
        const Context pooled(ctx().place(), {.thread_pool = MakeThreadPool(threads)});
        return TensorIn(Operator::Get(call.name).Call(pooled, call.arguments));
      };
      const Doubles alone = ValuesOf(run_with(1));
      EXPECT_TRUE(Holds(run_with(2), alone)) << call.name;
      EXPECT_TRUE(Holds(run_with(3), alone)) << call.name;
    }
  }
}

TEST_P(EveryOperator, InfersTheShapeThatItReturns) {
  for (const Call& call : LargeCalls(ctx(), DataType::kBFloat16)) {
    const Operator& op = Operator::Get(call.name);
    const DenseTensor actual = TensorIn(op.Call(ctx(), call.arguments));
    const DenseTensor inferred = TensorIn(op.Infer(call.arguments).value_or(Values()));
    EXPECT_EQ(inferred.shape(), actual.shape()) << call.name;
    EXPECT_EQ(inferred.dtype(), actual.dtype()) << call.name;
  }
}

}  // namespace
}  // namespace loden::test
