// What all the dense operators promise alike, through calls by name.

#include <sstream>

#include "references.h"

namespace loden::test {
namespace {

using enum DataType;

struct Call {
  const Operator& op() const { return Operator::Get(name); }
  Values Run(const Context& ctx) const { return op().Call(ctx, arguments); }

  Values RunInto(const Context& ctx, const Values& outs) const {
    std::vector<NamedValue> named;
    for (const Parameter& parameter : op().schema().parameters) {
      if (parameter.written) named.emplace_back(parameter.name, outs.at(named.size()));
    }
    return op().Call(ctx, arguments, named);
  }

  // With new tensors in place of its own, those in lists too.
  Call With(FunctionRef<DenseTensor(const DenseTensor&)> change) const {
    Call changed = *this;
    for (Value& argument : changed.arguments) {
      if (argument.kind() == ValueKind::kTensor) argument = change(argument.As<DenseTensor>());
      if (argument.kind() != ValueKind::kTensorList) continue;
      std::vector<DenseTensor> list = argument.As<std::vector<DenseTensor>>();
      for (DenseTensor& tensor : list) tensor = change(tensor);
      argument = list;
    }
    return changed;
  }

  friend std::ostream& operator<<(std::ostream& out, const Call& call) {
    return out << call.name << '(' << StrJoin(call.arguments) << ')';
  }

  std::string name;
  Values arguments;
};

// At least one call of each operator, on inputs of that many rows and columns.
std::vector<Call> Calls(const Context& ctx, int64_t rows, int64_t columns,
                        DataType dtype = kFloat32) {
  uint64_t seed = 0;
  const auto random = [&](const Shape& shape, DataType type, double low, double high) {
    return TensorOf(ctx, RandomArray(shape, type, low, high, ++seed), type, Layout::kContiguous);
  };
  const DenseTensor x = random({rows, columns}, dtype, 0.1, 2);
  const DenseTensor y = random({rows, columns}, dtype, -2, 2);
  const DenseTensor weight = random({columns}, dtype, -2, 2);
  const DenseTensor p = random({rows, columns}, kBool, 0, 2);
  const DenseTensor q = random({rows, columns}, kBool, 0, 2);
  const DenseTensor labels = random({rows}, kInt64, 0, static_cast<double>(columns));
  const DenseTensor ids = random({rows}, kInt32, 0, static_cast<double>(rows));
  std::vector<Call> calls = {{"scale", {x, 2, 1}},
                             {"clamp", {x, 0.5, 1}},
                             {"cast", {x, kFloat64}},
                             {"cast", {x, dtype}},
                             {"logical_not", {p}},
                             {"logical_and", {p, q}},
                             {"logical_or", {p, q}},
                             {"where", {p, x, y}},
                             {"add", {x, weight}},
                             {"sum", {p}},
                             {"sum", {x, Dims{0}}},
                             {"mean", {x, Dims{1}, true}},
                             {"max", {ids}},
                             {"min", {x, Dims{0}}},
                             {"argmax", {x, 0}},
                             {"cumsum", {x, 0}},
                             {"cumsum", {labels}},
                             {"top_k", {x, 2}},
                             {"top_k", {x, columns}},
                             {"softmax", {x, 0}},
                             {"layer_norm", {x, weight, weight}},
                             {"layer_norm_grad", {y, x, weight}},
                             {"cross_entropy", {x, labels}},
                             {"cross_entropy_grad", {random({rows}, dtype, 0, 1), x, labels}},
                             {"concat", {std::vector{x, y}, 1}},
                             {"concat", {std::vector{x}}},
                             {"stack", {std::vector{x, y}}},
                             {"gather", {x, ids}},
                             {"gather", {x, labels.Slice(0, 0, 5), 1}},
                             {"scatter_add", {x, ids, y}}};
  const auto add = [&](const char* names, const Values& arguments) {
    std::istringstream words(names);
    for (std::string name; words >> name;) calls.push_back({name, arguments});
  };
  add("neg abs square reciprocal sqrt rsqrt exp log log1p sin cos erf floor ceil round relu "
      "leaky_relu sigmoid tanh gelu silu softplus sum mean max min argmax argmin cumsum softmax "
      "log_softmax layer_norm l2_normalize",
      {x});
  add("add sub mul div pow maximum minimum equal not_equal less less_equal greater greater_equal "
      "relu_grad leaky_relu_grad sigmoid_grad tanh_grad gelu_grad silu_grad softplus_grad "
      "softmax_grad log_softmax_grad",
      {x, y});
  return calls;
}

std::vector<Call> SmallCalls(const Context& ctx) { return Calls(ctx, 19, 19); }

void ExpectEqual(const Values& actual, const Values& expected, double tolerance = 0) {
  ASSERT_EQ(actual.size(), expected.size());
  for (size_t i = 0; i < actual.size(); ++i)
    EXPECT_THAT(actual[i], TensorEq(ElementsOf(expected[i])).Within(tolerance));
}

// For these the C library's vector and scalar code round differently, and the layout decides which
// of the two an element meets.
double ToleranceAcrossLayouts(const Call& call) {
  if (call.name != "sin" && call.name != "cos" && call.name != "pow") return 0;
  return DefaultTolerance(ElementsOf(call.arguments[0]).dtype()).relative;
}

Values ZerosLike(const Context& ctx, const Values& results, Layout layout = Layout::kContiguous) {
  Values zeros;
  for (const Value& result : results) {
    const DenseTensor& like = ElementsOf(result);
    zeros.emplace_back(TensorOf(ctx, Array::Zeros(like.shape()), like.dtype(), layout));
  }
  return zeros;
}

LODEN_TEST(EveryOperator, WritesToAGivenTensorOfAnyLayout) {
  for (const DataType dtype : {kBFloat16, kFloat32}) {
    for (const Call& call : Calls(ctx(), 7, 37, dtype)) {
      const Values expected = call.Run(ctx());
      for (const Layout layout : kLayouts) {
        SCOPED_TRACE(StrCat(call, " into ", layout));
        const Values outs = ZerosLike(ctx(), expected, layout);
        const Values results = call.RunInto(ctx(), outs);
        ExpectEqual(outs, expected, ToleranceAcrossLayouts(call));
        for (size_t i = 0; i < outs.size(); ++i)
          EXPECT_TRUE(ElementsOf(results[i]).IsAliasOf(ElementsOf(outs[i])));
      }
    }
  }
}

// The input lies in the middle of a block, and the first output is put exactly on it, one element
// to either side, and across it.
void ExpectOverlapsWork(const Context& ctx, const Call& call, int which) {
  const Values expected = call.Run(ctx);
  const DenseTensor& like = ElementsOf(expected[0]);
  for (int placing = 0; placing < 4; ++placing) {
    Values outs = ZerosLike(ctx, expected);
    int seen = 0;
    const Call moved = call.With([&](const DenseTensor& input) {
      if (seen++ != which || input.dtype() != like.dtype()) return input;
      const DenseTensor block =
          Zeros(ctx, {std::max(input.numel(), like.numel()) + 2}, like.dtype());
      const auto view = [&](const Dims& extents, int64_t offset) {
        return block.Slice(0, offset, offset + Shape(extents).numel()).Reshape(extents);
      };
      outs[0] = placing == 3 && like.rank() > 1
                    ? view(like.Transpose().shape().dims(), 1).Transpose()
                    : view(like.shape().dims(), placing % 3);
      Copy(ctx, view(input.shape().dims(), 1), input);
      return view(input.shape().dims(), 1);
    });
    if (seen <= which) return;
    SCOPED_TRACE(StrCat(call, ", input ", which, ", placing ", placing));
    moved.RunInto(ctx, outs);
    ExpectEqual(outs, expected, ToleranceAcrossLayouts(call));
  }
}

LODEN_TEST(EveryOperator, ReadsAnInputBeforeItWritesOverIt) {
  for (const auto& calls : {SmallCalls(ctx()), Calls(ctx(), 263, 263, kBFloat16)}) {
    for (const Call& call : calls) {
      for (int which = 0; which < 3; ++which) ExpectOverlapsWork(ctx(), call, which);
    }
  }
}

auto IsRefusedBy(const Call& call, const std::string& text) {
  return testing::ThrowsMessage<Error>(
      testing::AllOf(testing::StartsWith(call.name + ": "), testing::HasSubstr(text)));
}

LODEN_TEST(EveryOperator, RefusesAWrongOutputAndLeavesTheOthersAlone) {
  for (const Call& call : SmallCalls(ctx())) {
    SCOPED_TRACE(call);
    const Values results = call.Run(ctx());
    const DenseTensor& like = ElementsOf(results.back());
    std::vector<std::pair<DenseTensor, std::string>> wrong = {
        {Zeros(ctx(), {3, 1000}, like.dtype()), "[3, 1000]"},
        {Zeros(ctx(), like.shape(), kInt16), "int16"},
        {Zeros(Context("sim:1"), like.shape(), like.dtype()), "sim:1"},
        {like.ReadOnly(), "read-only"}};
    if (like.numel() > 1)
      wrong.emplace_back(Zeros(ctx(), {}, like.dtype()).BroadcastTo(like.shape()), "overlap");
    for (const auto& [out, text] : wrong) {
      Values outs = ZerosLike(ctx(), results);
      const Values others(outs.begin(), outs.end() - 1);
      outs.back() = out;
      EXPECT_THAT([&] { call.RunInto(ctx(), outs); }, IsRefusedBy(call, text));
      ExpectEqual(others, ZerosLike(ctx(), others));
    }
  }
}

LODEN_TEST(EveryOperator, RefusesAnInputAtAnotherPlaceEvenIfItIsEmpty) {
  for (const Call& call : SmallCalls(ctx())) {
    for (const bool empty : {false, true}) {
      for (int which = 0; which < 3; ++which) {
        int seen = 0;
        const Call away = call.With([&](const DenseTensor& input) {
          const DenseTensor cut = empty && input.rank() > 0 ? input.Slice(0, 0, 0) : input;
          return seen++ == which ? To(Context("sim:1"), cut) : cut;
        });
        if (seen <= which) break;
        // Cutting may be an error of its own.
        EXPECT_THAT([&] { away.Run(ctx()); }, IsRefusedBy(call, empty ? "" : "sim:1")) << away;
      }
    }
  }
}

LODEN_TEST(EveryOperator, ThatTakesARaggedTensorKeepsItsLoD) {
  const LoD lod = LoD::FromLengths({{1, 2}, {12, 0, 7}});
  int ragged_calls = 0;
  for (const Call& call : Calls(ctx(), 19, 6)) {
    for (size_t i = 0; i < call.arguments.size(); ++i) {
      if (call.op().schema().parameters[i].ragged == RaggedUse::kNone) continue;
      if (call.arguments[i].As<DenseTensor>().extent(0) != lod.row_count()) continue;
      Call ragged = call;
      ragged.arguments[i] = LoDTensor(call.arguments[i].As<DenseTensor>(), lod);
      if (call.op().name() == "softmax" && call.arguments.size() > 1) {  // Along axis 0.
        LODEN_EXPECT_ERROR(ragged.Run(ctx()), kInvalidArgument, "runs across its sequences");
        continue;
      }
      EXPECT_THAT(ragged.Run(ctx())[0], TensorEq(ElementsOf(call.Run(ctx())[0])).WithLoD(lod))
          << ragged;
      ++ragged_calls;
    }
  }
  EXPECT_GE(ragged_calls, 90);
}

LODEN_TEST(EveryOperator, GivesTheSameBitsWithAnyNumberOfThreads) {
  if (!ctx().place().is_cpu()) GTEST_SKIP() << "a device uses none of the Context's threads";
  const auto with_threads = [](int count) {
    return Context(Place(), {.thread_pool = MakeThreadPool(count)});
  };
  const std::array pools = {with_threads(1), with_threads(2), with_threads(5)};
  for (const Shape& shape : {Shape{1201, 129}, {5, 40'009}, {40'009, 5}}) {
    for (const Call& call : Calls(ctx(), shape[0], shape[1])) {
      SCOPED_TRACE(call);
      const Values alone = call.Run(pools[0]);
      ExpectEqual(call.Run(pools[1]), alone);
      ExpectEqual(call.Run(pools[2]), alone);
    }
  }
}

LODEN_TEST(EveryOperator, NeitherTransfersNorLeaks) {
  for (const Call& call : SmallCalls(ctx())) {
    EXPECT_THAT(Measure(ctx(), [&](const Context& ctx) { call.Run(ctx); }),
                testing::AllOf(NoTransfers(), NoLeaks()))
        << call;
  }
}

LODEN_TEST(EveryOperator, ThatIsElementWiseAllocatesOnlyItsResult) {
  for (const Call& call : SmallCalls(ctx())) {
    const auto is_element_wise = [](const Parameter& p) { return p.ragged != RaggedUse::kRowWise; };
    const std::vector<Parameter>& parameters = call.op().schema().parameters;
    if (parameters[0].ragged == RaggedUse::kNone ||
        !std::ranges::all_of(parameters, is_element_wise))
      continue;
    const Values outs = call.Run(ctx());
    EXPECT_THAT(Measure(ctx(), [&](const Context& ctx) { call.Run(ctx); }), Allocations(1)) << call;
    EXPECT_THAT(Measure(ctx(), [&](const Context& ctx) { call.RunInto(ctx, outs); }),
                Allocations(0))
        << call;
  }
}

TEST(EveryOperator, InfersWhatItReturns) {
  const Context cpu;
  for (const Call& call : Calls(cpu, 7, 37, kBFloat16)) {
    const Values actual = call.Run(cpu);
    const Values inferred = call.op().Infer(call.arguments).value_or(Values());
    EXPECT_EQ(StrJoin(inferred), StrJoin(actual)) << call;
  }
}

}  // namespace
}  // namespace loden::test
