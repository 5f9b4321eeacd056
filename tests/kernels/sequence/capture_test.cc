// Every operator is captured into a graph and replayed, or is refused by name.

#include <set>

#include "loden/core/backend_extensions.h"
#include "loden/framework/graph.h"
#include "loden/tests/kernels/sequence/one_batch.h"
#include "loden/tests/kit/errors.h"
#include "loden/tests/kit/places.h"

namespace loden::test {
namespace {

class EveryOperator : public BatchOfCalls {
 public:
  using BatchOfCalls::BatchOfCalls;

  std::vector<Call> Capturable() const {
    std::vector<Call> calls = OfKnownSize();
    std::erase_if(calls, [](const Call& call) { return call.name == "merge_rows"; });
    for (const char* name :
         {"neg",     "abs",  "square",   "reciprocal", "sqrt",        "rsqrt", "exp",   "log",
          "log1p",   "sin",  "cos",      "erf",        "floor",       "ceil",  "round", "relu",
          "sigmoid", "silu", "softplus", "leaky_relu", "log_softmax", "mean",  "min",   "argmin"}) {
      calls.push_back({name, {dense_}});
    }
    const DenseTensor other = Floats(dense_.shape());
    for (const char* name :
         {"sub", "mul", "div", "maximum", "minimum", "pow", "relu_grad", "sigmoid_grad",
          "tanh_grad", "silu_grad", "softplus_grad", "leaky_relu_grad", "log_softmax_grad", "equal",
          "not_equal", "less_equal", "greater", "greater_equal"}) {
      calls.push_back({name, {dense_, other}});
    }
    const DenseTensor mask = Less(ctx_, dense_, Zeros(ctx_, {}));
    const std::vector<DenseTensor> pair = {dense_, other};
    const Dims shape = dense_.shape().dims();
    const DenseTensor keys = RandomTensor(ctx_, {kRows}, DataType::kUInt32, 3);
    calls.insert(calls.end(), {{"logical_not", {mask}},
                               {"logical_and", {mask, mask}},
                               {"logical_or", {mask, mask}},
                               {"where", {mask, dense_, other}},
                               {"scale", {dense_, 2.0}},
                               {"clamp", {dense_, -1.0, 1.0}},
                               {"cast", {dense_, DataType::kFloat16}},
                               {"concat", {pair}},
                               {"stack", {pair}},
                               {"linear", {dense_, each_}},
                               {"cross_entropy_grad",
                                {Floats({kRows}), Floats({kRows, kHeight}), ids_.values()}},
                               {"fill", {shape, 3.0}},
                               {"arange", {0.0, 5.0}},
                               {"uniform", {shape, 1}},
                               {"normal", {shape, 1}},
                               {"copy", {Zeros(ctx_, {4, kRows}), dense_.Transpose()}},
                               {"check_indices", {ids_.values(), kHeight}},
                               {"rank_keys", {keys, 3, LoD(), LoD()}}});
    return calls;
  }

  // merge_rows is refused wherever its row numbers are, since the host groups them.
  std::vector<Call> NotCapturable() const { return SizedByTheData(); }

  void ChangeInputs(uint64_t seed) const {
    for (const DenseTensor& input : {dense_, each_, table_, ids_.values()})
      Copy(ctx_, input, RandomTensor(Context(), input.shape(), input.dtype(), seed));
  }
};

void ExpectEqual(const Values& actual, const Values& expected) {
  ASSERT_EQ(actual.size(), expected.size());
  for (size_t i = 0; i < actual.size(); ++i) {
    const ValueKind kind = expected[i].kind();
    if (kind == ValueKind::kSelectedRows) {
      EXPECT_EQ(actual[i].As<SelectedRows>().rows(), expected[i].As<SelectedRows>().rows());
    }
    if (kind == ValueKind::kSelectedRows || kind == ValueKind::kTensor ||
        kind == ValueKind::kLoDTensor) {
      EXPECT_THAT(ElementsOf(actual[i]), TensorEq(ElementsOf(expected[i]))) << "value " << i;
    } else if (kind == ValueKind::kLoDTensorList) {
      const auto& actual_list = actual[i].As<std::vector<LoDTensor>>();
      const auto& expected_list = expected[i].As<std::vector<LoDTensor>>();
      ExpectEqual({actual_list.begin(), actual_list.end()},
                  {expected_list.begin(), expected_list.end()});
    }
  }
}

class Captured : public OnEveryBackend {
 protected:
  // `run` does a call twice, calls `between` in between, and returns the second results. They must
  // be those of two plain calls, and so must the arguments that the call writes.
  using Run = std::function<Values(const Call& call, const std::function<void()>& between)>;
  void ExpectSameAsPlainCalls(const Context& ctx, const Run& run) const {
    const Context plain(place());
    const EveryOperator theirs(plain);
    const EveryOperator ours(ctx);
    const std::vector<Call> their_calls = theirs.Capturable();
    const std::vector<Call> our_calls = ours.Capturable();
    for (size_t i = 0; i < our_calls.size(); ++i) {
      SCOPED_TRACE(StrCat("call ", i, ", of ", our_calls[i].name));
      their_calls[i](plain);
      theirs.ChangeInputs(i);
      const Values expected = their_calls[i](plain);
      EXPECT_NO_THROW(ExpectEqual(run(our_calls[i], [&] { ours.ChangeInputs(i); }), expected));
      ExpectEqual(our_calls[i].arguments, their_calls[i].arguments);
    }
  }
};
INSTANTIATE_TEST_SUITE_P(, Captured, testing::Values("sim", "cuda"),
                         [](const auto& test) { return test.param; });

TEST_P(Captured, InAGraphEveryOperatorGivesWhatAPlainCallDoes) {
  const Context ctx = Context(place()).WithNewStream();
  ExpectSameAsPlainCalls(ctx, [&](const Call& call, const auto& between) {
    Values results;
    Graph graph(ctx, [&](const Context& on) { results = call(on); });
    graph.Replay();
    ExpectEqual(results, results);  // Reading them must not keep the host from seeing the next.
    between();
    graph.Replay();
    return results;
  });
}

TEST_P(Captured, ByTheEmbedderEveryOperatorDoesSoAfterAWarmUpOnAnArena) {
  const Context ctx = Context(place()).WithNewStream();
  const NativeStream native = ctx.stream().native();
  GraphCapturer& capturer = *ExtensionOf<GraphCapturer>(place());
  ExpectSameAsPlainCalls(ctx, [&](const Call& call, const auto& between) {
    const auto arena = std::make_shared<ArenaAllocator>(DefaultAllocator(place()));
    const Context on_arena(place(), {.stream = ctx.stream(), .allocator = arena});
    call(on_arena);
    arena->Reset();
    ctx.Synchronize();
    Values results;
    capturer.BeginCapture(native);
    EXPECT_NO_THROW(results = call(on_arena));
    const std::unique_ptr<NativeGraph> graph = capturer.EndCapture(native);
    between();
    graph->Launch(native);
    ctx.Synchronize();
    return results;
  });
}

TEST_P(Captured, ASizeThatDependsOnTheDataIsRefusedByNameAndTheCaptureGoesOn) {
  const Context ctx(place());
  const EveryOperator operators(ctx);
  const std::vector<Call> calls = operators.NotCapturable();
  DenseTensor after;
  Graph graph(ctx, [&](const Context& on) {
    for (const Call& call : calls)
      LODEN_EXPECT_ERROR(call(on), kFailedPrecondition, call.name + ": a graph cannot capture");
    after = Full(on, {2}, 7);
  });
  graph.Replay();
  EXPECT_THAT(after, TensorEq({7, 7}));
}

TEST(Capture, NoOperatorIsLeftOut) {
  const EveryOperator operators(Context("sim"));
  std::set<std::string> tried;
  for (const auto& calls : {operators.Capturable(), operators.NotCapturable()}) {
    for (const Call& call : calls) tried.insert(call.name);
  }
  for (const std::string& name : Operator::Names())
    EXPECT_TRUE(tried.contains(name)) << name << " is neither captured nor listed as refused";
}

}  // namespace
}  // namespace loden::test
