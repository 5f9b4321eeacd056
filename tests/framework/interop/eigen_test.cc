#include <mutex>
#include <set>
#include <thread>

#include "loden/framework/eigen/evaluate.h"
#include "loden/tests/kit/kit.h"

namespace loden::test {
namespace {

using enum DataType;

TEST(EigenMatrices, FollowEveryLayoutOrRefuseIt) {
  const Array array{{2, 3}, Iota(6)};
  const Eigen::Matrix<float, 2, 3> expected{{0, 1, 2}, {3, 4, 5}};
  for (const Layout layout : kLayouts) {
    const DenseTensor tensor = TensorOf(Context(), array, kFloat32, layout);
    const auto x = ReadAccessor<float, 2>(tensor);
    EXPECT_TRUE(AsStridedEigenMatrix(x) == expected) << layout;
    EXPECT_EQ(AsStridedEigenVector(x[1]).sum(), 12) << layout;
    if (x.stride(1) == 1) {
      EXPECT_TRUE(AsEigenMatrix(x) == expected) << layout;
      EXPECT_EQ(AsEigenVector(x[1]).sum(), 12) << layout;
    } else {
      LODEN_EXPECT_ERROR(AsEigenMatrix(x), kInvalidArgument, StrCat("1, not ", x.stride(1)));
      LODEN_EXPECT_ERROR(AsEigenVector(x[1]), kInvalidArgument, "use AsStridedEigenVector");
    }
    AsStridedEigenMatrix(WriteAccessor<float, 2>(tensor)).col(1) *= 10;
    EXPECT_THAT(tensor, TensorEq({0, 10, 2, 3, 40, 5})) << layout;
  }
  const DenseTensor repeated = TensorOf(Context(), {1, 2}).BroadcastTo({3, 2});
  EXPECT_EQ(AsEigenMatrix(ReadAccessor<float, 2>(repeated)).sum(), 9);
  EXPECT_EQ(AsStridedEigenMatrix(ReadAccessor<float, 2>(repeated.Transpose())).row(1).sum(), 6);
}

TEST(EigenMatrices, BecomeViews) {
  Eigen::MatrixXd matrix{{1, 2, 3}, {4, 5, 6}};
  EXPECT_THAT(FromEigen(matrix), TensorEq({1, 2, 3, 4, 5, 6}).WithShape({2, 3}));
  EXPECT_THAT(FromEigen(matrix.transpose()), TensorEq({1, 4, 2, 5, 3, 6}));
  EXPECT_THAT(FromEigen(matrix.row(1)), TensorEq({4, 5, 6}).WithShape({3}));
  Copy(Context(), FromEigen(matrix.rightCols(2)), TensorOf(Context(), {7, 8}));
  EXPECT_TRUE(matrix == (Eigen::MatrixXd{{1, 7, 8}, {4, 7, 8}}));
  EXPECT_TRUE(FromEigen(std::as_const(matrix)).storage().read_only());
}

TEST(EigenMatrices, ATemporaryIsKeptAlive) {
  Eigen::VectorXf vector{{1, 2}};
  const float* data = vector.data();
  const DenseTensor moved = FromEigen(std::move(vector));
  const DenseTensor fixed = FromEigen(Eigen::Vector2f(3, 4));
  EXPECT_EQ(moved.HostRead<float>().data(), data);
  EXPECT_THAT(moved, TensorEq({1, 2}));
  EXPECT_THAT(fixed, TensorEq({3, 4}));
}

TEST(EigenMatrices, HaveTheirOwnHalfTypes) {
  const DenseTensor half = TensorOf(Context(), {1.5, 2}, kFloat16);
  auto vector = AsEigenVector(WriteAccessor<Float16, 1>(half));
  vector *= Eigen::half(2);
  EXPECT_THAT(FromEigen(vector), TensorEq({3, 4}).WithDataType(kFloat16));
  const DenseTensor brain = Cast(Context(), half, kBFloat16);
  EXPECT_EQ(AsEigenVector(ReadAccessor<BFloat16, 1>(brain))[1], Eigen::bfloat16(4));
}

TEST(EigenTensors, GoBothWays) {
  const DenseTensor x = TensorOf(Context(), Iota(24), {2, 3, 4});
  auto map = AsEigenTensor(WriteAccessor<float, 3>(x));
  EXPECT_EQ(map(1, 0, 2), 14);
  EXPECT_THAT(FromEigen(map), TensorEq(x));
  EXPECT_TRUE(FromEigen(AsEigenTensor(ReadAccessor<float, 3>(x))).storage().read_only());
  LODEN_EXPECT_ERROR(AsEigenTensor(ReadAccessor<float, 3>(x.Transpose())), kInvalidArgument,
                     "not shape [2, 4, 3] with strides [12, 1, 4]");

  Eigen::Tensor<int32_t, 2> column_major(2, 3);
  column_major.setValues({{1, 2, 3}, {4, 5, 6}});
  EXPECT_EQ(FromEigen(column_major).strides(), (Dims{1, 2}));
  const DenseTensor kept = FromEigen(Eigen::Tensor<int32_t, 2>(column_major));
  EXPECT_THAT(kept, TensorEq({1, 2, 3, 4, 5, 6}).WithShape({2, 3}));
}

// The product's sum: a contraction, a temporary and a reduction to one number.
DenseTensor SumOfProduct(const Context& ctx, const DenseTensor& square) {
  const DenseTensor total = Empty(ctx, {}, kFloat64);
  Launch launch(ctx);
  const auto x = AsEigenTensor(ReadAccessor<double, 2>(launch, square));
  auto y = AsEigenTensor(WriteAccessor<double, 0>(launch, total));
  EvaluateEigen(launch, [=](const auto& device) mutable {
    y.device(device) = x.contract(x, std::array{Eigen::IndexPair<int>(1, 0)}).sum();
  });
  return total;
}

// An embedder's pool that never gets to its tasks.
class BusyPool final : public ThreadPool {
  int size() const override { return 4; }
  void Schedule(std::function<void()> /*task*/) override {}
};

TEST(EigenExpressions, RunOnAnyPoolAndTakeTheContextsMemory) {
  constexpr int64_t kSize = 320;
  const DenseTensor x =
      Cast(Context(), RandomTensor(Context(), {kSize, kSize}, kInt8, 1), kFloat64);
  const auto matrix = AsEigenMatrix(ReadAccessor<double, 2>(x));
  const double expected = matrix.colwise().sum().dot(matrix.rowwise().sum());
  const auto counting = std::make_shared<CountingPool>();
  for (const std::shared_ptr<ThreadPool>& pool : std::vector<std::shared_ptr<ThreadPool>>{
           MakeThreadPool(1), MakeThreadPool(3), std::make_shared<BusyPool>(), counting}) {
    const Usage usage = Measure(Context(Place(), {.thread_pool = pool}), [&](const Context& ctx) {
      EXPECT_THAT(SumOfProduct(ctx, x), TensorEq({expected}));
    });
    EXPECT_THAT(usage, testing::AllOf(PeakBytes(testing::Ge(kSize * kSize * 8)), NoLeaks()));
  }
  EXPECT_GT(counting->TakeCount(), 0);
  const Context sim("sim");
  EXPECT_THAT(SumOfProduct(sim, To(sim, x)), TensorEq({expected}));
}

void ApplyInPlace(const Context& ctx, const std::function<float(float)>& function) {
  const DenseTensor tensor = Zeros(ctx, {1 << 20});
  Launch launch(ctx);
  auto x = AsEigenTensor(WriteAccessor<float, 1>(launch, tensor));
  EvaluateEigen(launch,
                [=](const auto& device) mutable { x.device(device) = x.unaryExpr(function); });
  ctx.Synchronize();
}

TEST(EigenExpressions, KeepTheCallerAndThePoolBothBusy) {
  std::mutex mutex;
  std::set<std::thread::id> threads;
  const auto count = [&] {
    const std::lock_guard lock(mutex);
    threads.insert(std::this_thread::get_id());
    return threads.size();
  };
  // Each waits for the other, so this would hang if one thread did all the work.
  ApplyInPlace(Context(Place(), {.thread_pool = MakeThreadPool(2)}), [&](float x) {
    while (count() < 2) std::this_thread::yield();
    return x;
  });
  EXPECT_THAT(threads, testing::Contains(std::this_thread::get_id()));
}

}  // namespace
}  // namespace loden::test
