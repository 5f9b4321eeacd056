#include "loden/kernels/dense/cpu_matmul.h"

#include <oneapi/dnnl/dnnl_threadpool.h>

#define EIGEN_DONT_PARALLELIZE
#include <Eigen/Core>
#include <algorithm>
#include <oneapi/dnnl/dnnl_threadpool_iface.hpp>

#include "loden/framework/creation.h"
#include "loden/framework/patterns/cpu/tasks.h"

namespace loden::internal {
namespace {

template <typename T>
using RowMajor = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using Stride = Eigen::OuterStride<>;

// A matrix in the form that BLAS takes: row-major, or the transpose of that.
template <typename T>
struct Operand {
  // The part that starts at that element.
  Operand From(int64_t row, int64_t column) const {
    return {data + (transposed ? column * leading + row : row * leading + column), leading,
            transposed};
  }

  const T* data;
  int64_t leading;
  bool transposed;
};

struct Sizes {
  int64_t m;
  int64_t n;
  int64_t k;
};

template <typename T>
Operand<T> ReadOperand(const Context& ctx, DenseTensor& matrix) {
  const int64_t rows = matrix.extent(0);
  const int64_t columns = matrix.extent(1);
  const Dims strides = matrix.strides();
  if (!matrix.is_contiguous()) {
    if (strides[1] == 1 && strides[0] >= columns) return {matrix.Read<T>(ctx), strides[0], false};
    if (strides[0] == 1 && strides[1] >= rows) return {matrix.Read<T>(ctx), strides[1], true};
    matrix = Contiguous(ctx, matrix);
  }
  return {matrix.Read<T>(ctx), columns, false};
}

class ThisThreadOnly final : public dnnl::threadpool_interop::threadpool_iface {
 public:
  int get_num_threads() const override { return 1; }
  bool get_in_parallel() const override { return false; }
  uint64_t get_flags() const override { return 0; }
  void parallel_for(int count, const std::function<void(int, int)>& body) override {
    for (int i = 0; i < count; ++i) body(i, count);
  }
  void wait() override {}
};

void Multiply(const Sizes& size, const Operand<float>& a, const Operand<float>& b, float* c,
              int64_t c_leading) {
  ThisThreadOnly pool;
  const dnnl_status_t status = dnnl_threadpool_interop_sgemm(
      a.transposed ? 'T' : 'N', b.transposed ? 'T' : 'N', size.m, size.n, size.k, 1, a.data,
      a.leading, b.data, b.leading, 0, c, c_leading, &pool);
  if (status == dnnl_out_of_memory)
    throw OutOfMemory("oneDNN is out of memory for a matrix product");
  LODEN_REQUIRE(status == dnnl_success, kDevice, "oneDNN's sgemm failed with status ",
                static_cast<int>(status));
}

void Multiply(const Sizes& size, const Operand<double>& a, const Operand<double>& b, double* c,
              int64_t c_leading) {
  const auto with_map = [](const Operand<double>& operand, int64_t rows, int64_t columns,
                           const auto& use) {
    if (operand.transposed) {
      use(Eigen::Map<const Eigen::MatrixXd, 0, Stride>(operand.data, rows, columns,
                                                       Stride(operand.leading)));
    } else {
      use(Eigen::Map<const RowMajor<double>, 0, Stride>(operand.data, rows, columns,
                                                        Stride(operand.leading)));
    }
  };
  Eigen::Map<RowMajor<double>, 0, Stride> product(c, size.m, size.n, Stride(c_leading));
  with_map(a, size.m, size.k, [&](const auto& left) {
    with_map(b, size.k, size.n, [&](const auto& right) { product.noalias() = left * right; });
  });
}

// The libraries keep running totals in T, which lose digits over a great depth, and soonest for a
// vector, whose depth they do not block. So a deep product is the float64 sum of shallow ones.
template <typename T>
void MultiplyTile(const Context& ctx, const Sizes& size, const Operand<T>& a, const Operand<T>& b,
                  T* c, int64_t c_leading) {
  const int64_t max_depth = size.m == 1 || size.n == 1 ? 512 : 4096;
  if (size.k <= max_depth) return Multiply(size, a, b, c, c_leading);
  const DenseTensor scratch = Zeros(ctx, {size.m, size.n}, DataType::kFloat64);
  Eigen::Map<RowMajor<double>> totals(scratch.Write<double>(ctx), size.m, size.n);
  Eigen::Map<RowMajor<T>, 0, Stride> part(c, size.m, size.n, Stride(c_leading));
  for (int64_t k = 0; k < size.k; k += max_depth) {
    Multiply({size.m, size.n, std::min(max_depth, size.k - k)}, a.From(0, k), b.From(k, 0), c,
             c_leading);
    totals += part.template cast<double>();
  }
  part = totals.cast<T>();
}

// Each tile packs its operands again, so tiles are halved only while they are large: down to
// kLargeTile multiplications in any case, and further if that leaves few of them.
Sizes ChooseTile(Sizes tile) {
  constexpr double kLargeTile = 512.0 * 512 * 1024;
  constexpr double kSmallTile = 128.0 * 128 * 64;
  constexpr int64_t kMinSide = 96;
  // A thin product is bound by reading its large operand, as if it were 16 wide.
  const auto work = [&] {
    return static_cast<double>(std::max<int64_t>(tile.m, 16)) *
           static_cast<double>(std::max<int64_t>(tile.n, 16)) * static_cast<double>(tile.k);
  };
  for (int tiles = 1; work() > (tiles < 4 ? 2 * kSmallTile : kLargeTile); tiles *= 2) {
    int64_t& side = tile.m >= tile.n ? tile.m : tile.n;
    if (side <= kMinSide) break;
    side = RoundUp<int64_t>(CeilDiv(side, 2), 16);
  }
  return tile;
}

template <typename T>
void MultiplyInTiles(const Context& ctx, DenseTensor a, DenseTensor b, const DenseTensor& product) {
  const Sizes whole{a.extent(0), b.extent(1), a.extent(1)};
  const Operand<T> left = ReadOperand<T>(ctx, a);
  const Operand<T> right = ReadOperand<T>(ctx, b);
  T* out = product.Write<T>(ctx);
  const Sizes tile = ChooseTile(whole);
  const int64_t tiles_across = CeilDiv(whole.n, tile.n);
  cpu::RunTasks(ctx, CeilDiv(whole.m, tile.m) * tiles_across, [&](int64_t task) {
    const int64_t row = task / tiles_across * tile.m;
    const int64_t column = task % tiles_across * tile.n;
    MultiplyTile(ctx,
                 {std::min(tile.m, whole.m - row), std::min(tile.n, whole.n - column), whole.k},
                 left.From(row, 0), right.From(0, column), out + row * whole.n + column, whole.n);
  });
}

}  // namespace

DenseTensor MatMulOnCpu(const Context& ctx, const DenseTensor& a, const DenseTensor& b) {
  const Shape shape{a.extent(0), b.extent(1)};
  if (a.numel() == 0 || b.numel() == 0) return Zeros(ctx, shape, a.dtype());
  DenseTensor product = Empty(ctx, shape, a.dtype());
  (a.dtype() == DataType::kFloat32 ? MultiplyInTiles<float> : MultiplyInTiles<double>)(ctx, a, b,
                                                                                       product);
  return product;
}

}  // namespace loden::internal
