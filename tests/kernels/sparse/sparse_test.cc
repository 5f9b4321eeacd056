#include <algorithm>
#include <cmath>
#include <random>
#include <set>

#include "loden/loden.h"
#include "loden/tests/kit/kit.h"

namespace loden::test {
namespace {

using testing::ElementsAre;

DataType MomentType(DataType dtype) {
  return dtype == DataType::kFloat64 ? dtype : DataType::kFloat32;
}

struct Problem {
  DenseTensor Random(const Context& ctx, int64_t rows, DataType type, double low,
                     uint64_t seed) const {
    return TensorOf(ctx, RandomArray(row.dims().With(0, rows), type, low, 2, seed), type, layout);
  }
  DenseTensor Weights(const Context& ctx) const { return Random(ctx, height, dtype, -2, 1); }
  DenseTensor Moments(const Context& ctx) const {
    return Random(ctx, height, MomentType(dtype), 1, 2);
  }
  SelectedRows Sparse(const Context& ctx) const {
    std::mt19937_64 random(count);
    std::vector<int64_t> rows(count);
    for (int64_t& number : rows) number = static_cast<int64_t>(random() % height);
    return {rows, Random(ctx, count, dtype, -2, 3), height};
  }
  std::string Name() const {
    return StrCat(count, ' ', layout, " rows of ", dtype, row, " among ", height);
  }

  int64_t count;
  int64_t height;
  Shape row;
  DataType dtype = DataType::kFloat32;
  Layout layout = Layout::kContiguous;
};

std::vector<Problem> LargeProblems() {
  return {{70'000, 9000, {}},
          {4000, 5, {17}},
          {700, 1000, {128}},
          {2200, 3000, {33}, DataType::kFloat64},
          {600, 2, {300}, DataType::kBFloat16}};
}

std::vector<Problem> Problems() {
  std::vector<Problem> problems = LargeProblems();
  problems.insert(problems.end(),
                  {{0, 0, {3}}, {0, 4, {3}}, {1, 1, {}}, {9, 5000, {2}}, {7, 4, {1031}}});
  size_t turn = 0;
  for (const Shape& row : std::vector<Shape>{{}, {0}, {1}, {3}, {16}, {37}, {2, 5}, {128}}) {
    for (const DataType dtype : kFloatTypes)
      problems.push_back({40, 23, row, dtype, kLayouts.at(turn++ % 7 % kLayouts.size())});
  }
  return problems;
}

// `dense + scale * x`, with the size of its terms.
Array PlainAdd(Array dense, const SelectedRows& x, double scale = 1) {
  for (const double value : dense.values) dense.scales.push_back(std::abs(value));
  const Doubles values = ValuesOf(x.values());
  const int64_t width = dense.shape.Product(1, dense.shape.rank());
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    const int64_t to = x.rows()[i / width] * width + i % width;
    dense.values[to] += scale * values[i];
    dense.scales[to] += std::abs(scale * values[i]);
  }
  return dense;
}

Array PlainDense(const SelectedRows& x) { return PlainAdd(Array::Zeros(x.shape()), x); }

LODEN_TEST(MergeRows, GivesPaddlesValues) {
  const SelectedRows x({2, 0, 2}, TensorOf(ctx(), {1, 10, 100}), 4);
  const SelectedRows merged = MergeRows(ctx(), x);
  EXPECT_THAT(merged.rows(), ElementsAre(0, 2));
  EXPECT_THAT(merged.values(), TensorEq({10, 101}));
  const SelectedRows all =
      MergeRows(ctx(), {x, {{}, Zeros(ctx(), {0}), 4}, {{3, 0}, TensorOf(ctx(), {5, 7}), 4}});
  EXPECT_THAT(all.rows(), ElementsAre(0, 2, 3));
  EXPECT_THAT(all.values(), TensorEq({17, 101, 5}));
  EXPECT_EQ(all.height(), 4);
}

LODEN_TEST(MergeRows, NeedsNoMemoryForTheHeight) {
  for (const int64_t height : {int64_t{1} << 31, int64_t{1} << 60}) {
    const SelectedRows merged =
        MergeRows(ctx(), {{height - 1, 5, height - 1}, TensorOf(ctx(), {1, 2, 4}), height});
    EXPECT_THAT(merged.rows(), ElementsAre(5, height - 1));
    EXPECT_THAT(merged.values(), TensorEq({2, 5}));
  }
}

LODEN_TEST(SparseRows, MergeScaleAndBecomeDense) {
  for (const Problem& problem : Problems()) {
    SCOPED_TRACE(problem.Name());
    const SelectedRows x = problem.Sparse(ctx());
    const Array dense = PlainDense(x);
    ASSERT_THAT(ToDense(ctx(), x), TensorClose(dense).WithDataType(problem.dtype));

    const SelectedRows merged = MergeRows(ctx(), x);
    const std::set<int64_t> distinct(x.rows().begin(), x.rows().end());
    ASSERT_TRUE(std::ranges::equal(merged.rows(), distinct));
    ASSERT_THAT(ToDense(ctx(), merged), TensorClose(dense).WithDataType(problem.dtype));

    Array scaled = ArrayOf(x.values());
    for (double& value : scaled.values) value *= -3;
    const SelectedRows thrice = Scale(ctx(), x, -3);
    ASSERT_THAT(thrice.values(), TensorClose(scaled));
    ASSERT_TRUE(thrice.rows() == x.rows() && thrice.height() == x.height());
  }
}

LODEN_TEST(SparseRows, AreAddedAndStepped) {
  for (const Problem& problem : Problems()) {
    const SelectedRows x = problem.Sparse(ctx());
    const DenseTensor sums = problem.Weights(ctx());
    const DenseTensor weights = problem.Weights(ctx());
    const Array before = ArrayOf(weights);
    AddToDense(ctx(), sums, x);
    SparseSgd(ctx(), weights, x, 0.3);
    ASSERT_THAT(sums, TensorClose(PlainAdd(before, x))) << problem.Name();
    ASSERT_THAT(weights, TensorClose(PlainAdd(before, x, -0.3))) << problem.Name();
  }
}

LODEN_TEST(SparseAdagrad, SquaresTheSumOfARepeatedRow) {
  for (const Problem& problem : Problems()) {
    const SelectedRows x = problem.Sparse(ctx());
    const DenseTensor weights = problem.Weights(ctx());
    const DenseTensor moments = problem.Moments(ctx());
    const Array slopes = PlainDense(x);
    Array stepped = ArrayOf(weights);
    Array squares = ArrayOf(moments);
    for (size_t i = 0; i < slopes.values.size(); ++i) {
      squares.scales.push_back(squares.values[i] + slopes.scales[i] * slopes.scales[i]);
      squares.values[i] += slopes.values[i] * slopes.values[i];
      const double rate = 0.3 / (std::sqrt(squares.values[i]) + 0.01);
      stepped.scales.push_back(std::abs(stepped.values[i]) + rate * slopes.scales[i]);
      stepped.values[i] -= rate * slopes.values[i];
    }
    SparseAdagrad(ctx(), weights, moments, x, 0.3, 0.01);
    ASSERT_THAT(weights, TensorClose(stepped)) << problem.Name();
    ASSERT_THAT(moments, TensorClose(squares)) << problem.Name();
  }
}

LODEN_TEST(SparseRows, ManyRepeatsKeepTheirDigits) {
  constexpr int64_t kCount = 1 << 18;
  for (const DataType dtype : kFloatTypes) {
    const SelectedRows x(MixedVector<int64_t>(kCount, 1), Full(ctx(), {kCount}, 0.1, dtype), 2);
    const double total = kCount * ValuesOf(x.values().Select(0, 0))[0];
    EXPECT_THAT(ToDense(ctx(), x), TensorClose({0, total})) << dtype;
    EXPECT_THAT(MergeRows(ctx(), x).values(), TensorClose({total})) << dtype;
  }
}

LODEN_TEST(SparseRows, ValuesMayBeAViewOfTheirTarget) {
  const DenseTensor dense = TensorOf(ctx(), {1, 10, 100});
  AddToDense(ctx(), dense, {{1, 2, 0}, dense, 3});
  EXPECT_THAT(dense, TensorEq({101, 11, 110}));
}

TEST(SparseRows, GiveTheSameBitsWithAnyNumberOfThreads) {
  for (const Problem& problem : LargeProblems()) {
    const SelectedRows x = problem.Sparse(Context());
    const auto results_with = [&](int threads) {
      const Context ctx(Place(), {.thread_pool = MakeThreadPool(threads)});
      const std::array results = {MergeRows(ctx, x).values(), problem.Weights(ctx),
                                  problem.Weights(ctx), problem.Moments(ctx)};
      SparseSgd(ctx, results[1], x, 0.3);
      SparseAdagrad(ctx, results[2], results[3], x, 0.3);
      return results;
    };
    const auto alone = results_with(1);
    const auto shared = results_with(3);
    for (size_t i = 0; i < alone.size(); ++i)
      EXPECT_THAT(shared.at(i), TensorEq(alone.at(i))) << problem.Name();
  }
}

LODEN_TEST(SparseRows, ABadRowIsAnErrorAndWritesNothingOutOfBounds) {
  for (const DataType dtype : {DataType::kFloat32, DataType::kFloat16}) {
    for (const int64_t bad : {int64_t{4}, int64_t{-1}, INT64_MIN, INT64_MAX, int64_t{1} << 32}) {
      const SelectedRows x({bad, bad}, Full(ctx(), {2, 3}, 1, dtype), 4);
      const DenseTensor memory = Zeros(ctx(), {6, 3}, dtype);
      const DenseTensor weights = memory.Slice(0, 1, 5);
      const auto expect_error = [&](const std::string& name, const Values& arguments) {
        LODEN_EXPECT_ERROR((Operator::Get(name).Call(ctx(), arguments), ctx().Synchronize()),
                           kOutOfRange,
                           StrCat(name, ": index ", bad, " is out of range for 4 rows"));
      };
      expect_error("merge_rows", {std::vector{x}});
      expect_error("to_dense", {x});
      expect_error("add_to_dense", {weights, x});
      expect_error("sparse_sgd", {weights, x, 1.0});
      expect_error("sparse_adagrad", {weights, Zeros(ctx(), {4, 3}), x, 1.0});
      EXPECT_THAT(memory, TensorEq(Doubles(18)));
    }
  }
}

LODEN_TEST(SparseRows, ErrorsNameTheValuesAndChangeNothing) {
  const SelectedRows x({1}, Full(ctx(), {1, 2}, 1), 3);
  const DenseTensor weights = Zeros(ctx(), {3, 2});
  const DenseTensor moments = Zeros(ctx(), {3, 2});
  LODEN_EXPECT_ERROR(MergeRows(ctx(), std::vector<SelectedRows>()), kInvalidArgument, "no tensors");
  LODEN_EXPECT_ERROR(MergeRows(ctx(), {x, {x.rows(), x.values(), 4}}), kInvalidArgument,
                     "merge_rows: cannot merge rows of shapes [3, 2] and [4, 2]");
  LODEN_EXPECT_ERROR(AddToDense(ctx(), weights.Slice(0, 0, 2), x), kInvalidArgument,
                     "add_to_dense: the rows are of a tensor of shape [3, 2], not [2, 2]");
  LODEN_EXPECT_ERROR(AddToDense(ctx(), Zeros(ctx(), {3, 2}, DataType::kFloat64), x),
                     kInvalidArgument, "float64");
  LODEN_EXPECT_ERROR(SparseSgd(ctx(), weights.ReadOnly(), x, 1), kFailedPrecondition, "read-only");
  LODEN_EXPECT_ERROR(SparseSgd(ctx(), weights, To(Context("sim:1"), x), 1), kInvalidArgument,
                     "sim:1");
  LODEN_EXPECT_ERROR(SparseAdagrad(ctx(), weights, weights, x, 1), kInvalidArgument, "overlap");
  LODEN_EXPECT_ERROR(SparseAdagrad(ctx(), weights, moments.Transpose(), x, 1), kInvalidArgument,
                     "not [2, 3]");
  LODEN_EXPECT_ERROR(SparseAdagrad(ctx(), weights, moments, x, 1, 0), kInvalidArgument,
                     "sparse_adagrad: epsilon must be positive, but is 0");
  EXPECT_THAT(weights, TensorEq(Doubles(6)));
  EXPECT_THAT(moments, TensorEq(Doubles(6)));
}

}  // namespace
}  // namespace loden::test
