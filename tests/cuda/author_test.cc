// An author's own kernels are ordered like the stock ones.

#include "loden/core/plugin.h"
#include "loden/framework/graph.h"
#include "loden/framework/operators/typed_operator.h"
#include "loden/tests/cuda/own_kernels.h"
#include "loden/tests/cuda/support.h"

namespace loden::test {
namespace {

class OwnKernel : public OnCuda {
 protected:
  // An Eigen expression.
  static DenseTensor RowNorms(const Context& ctx, const DenseTensor& x) {
    [[maybe_unused]] static const bool kLoaded = [] {
      LoadPlugin("tests/framework/interop/libinterop.so");
      LoadPlugin("tests/framework/interop/libinterop_cuda.so");
      return true;
    }();
    return CallOperator<"test::row_norms">(ctx, x);
  }

  // The first run loads the kernel, which waits for the whole device and would hide a missing wait.
  template <typename Kernel>
  void ExpectOrdered(const Kernel& kernel, float result_for_threes) const {
    const Context writer = ctx_.WithNewStream();
    const Context reader = ctx_.WithNewStream();
    const DenseTensor threes = To(ctx_, FromVector(Floats(400, 3), {100, 4}));
    const DenseTensor zeros = Zeros(ctx_, threes.shape());
    const DenseTensor x = Clone(ctx_, zeros);
    kernel(ctx_, x);
    for (const Context* late : {&writer, &ctx_}) {
      Delay(late->stream());
      Copy(writer, x, threes);
      const DenseTensor y = kernel(ctx_, x);
      Copy(writer, x, zeros);
      EXPECT_THAT(ToVector<float>(Clone(reader, y)), Each(result_for_threes));
    }
  }
};

TEST_F(OwnKernel, AGlobalFunctionIsOrderedAcrossStreams) {
  ExpectOrdered([](const Context& on, const DenseTensor& x) { return PlusOne(on, x); }, 4);
}

TEST_F(OwnKernel, AnEigenExpressionIsOrderedAcrossStreams) { ExpectOrdered(RowNorms, 6); }

TEST_F(OwnKernel, BothCanBeCaptured) {
  const DenseTensor x = Zeros(ctx_, {100, 4});
  DenseTensor y = RowNorms(ctx_, PlusOne(ctx_, x));
  Graph graph(ctx_, [&](const Context& on) { y = RowNorms(on, PlusOne(on, x)); });
  Copy(ctx_, x, FromVector(Floats{2}));
  graph.Replay();
  EXPECT_THAT(ToVector<float>(y), Each(6));
}

}  // namespace
}  // namespace loden::test
