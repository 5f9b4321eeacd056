#include "loden/framework/accessor.h"
#include "loden/framework/creation.h"
#include "loden/framework/eigen/evaluate.h"
#include "loden/framework/operators/registration.h"
#include "loden/framework/patterns/for_each.h"

namespace loden::test {
namespace {

using Float32 = TypeList<float>;

template <typename T>
struct Transposer {
  LODEN_HOST_DEVICE void operator()(int64_t i) const {
    for (int64_t j = 0; j < x.extent(1); ++j) y(j, i) = x[i][j];
  }

  Accessor<const T, 2> x;
  Accessor<T, 2> y;
};

template <typename T>
DenseTensor Transposed(const Context& ctx, const DenseTensor& x) {
  const DenseTensor y = Empty(ctx, x.Transpose().shape(), x.dtype());
  Launch launch(ctx);
  ForEach(launch, x.extent(0),
          Transposer<T>{ReadAccessor<T, 2>(launch, x), WriteAccessor<T, 2>(launch, y)});
  return y;
}
LODEN_REGISTER_KERNEL("test::transposed", Transposed, Float32, "x");

template <typename T>
DenseTensor RowNorms(const Context& ctx, const DenseTensor& input) {
  const DenseTensor packed = Contiguous(ctx, input);
  const DenseTensor output = Empty(ctx, {input.extent(0)}, input.dtype());
  Launch launch(ctx);
  const auto x = AsEigenTensor(ReadAccessor<T, 2>(launch, packed));
  auto y = AsEigenTensor(WriteAccessor<T, 1>(launch, output));
  EvaluateEigen(launch, [=](const auto& device) mutable {
    y.device(device) = x.square().sum(Eigen::array<int, 1>{1}).sqrt();
  });
  return output;
}
LODEN_REGISTER_KERNEL("test::row_norms", RowNorms, Float32, "x");

}  // namespace
}  // namespace loden::test
