#include <optional>
#include <utility>

#include "loden/framework/kernel.h"
#include "loden/kernels/dense/cpu_matmul.h"
#include "loden/kernels/dense/product.h"

#ifdef __CUDACC__
#include "loden/kernels/dense/cublas_matmul.h"
#endif

namespace loden {
namespace {

using internal::ProductLayout;
using internal::Products;

// A tensor as a batch of matrices.
class Operand {
 public:
  // A vector is a row, or a column if it is `transposed`.
  Operand(const DenseTensor& tensor, bool transposed)
      : tensor_(tensor),
        row_axis_(tensor.rank() - (transposed ? 1 : 2)),
        column_axis_(tensor.rank() - (transposed ? 2 : 1)) {}

  int64_t rows() const { return Extent(row_axis_); }
  int64_t columns() const { return Extent(column_axis_); }
  int batch_rank() const { return std::max(tensor_.rank() - 2, 0); }
  // Axes count back from the batch's last, which is 1.
  int64_t BatchExtent(int back) const { return Extent(batch_rank() - back); }
  int64_t BatchStride(int back) const { return Stride(batch_rank() - back, 0); }

  int64_t row_stride() const { return Stride(row_axis_, 1); }
  int64_t column_stride() const { return Stride(column_axis_, 1); }
  // Whether it must be packed before it is multiplied there.
  bool NeedsPacking([[maybe_unused]] Place place) const {
#ifdef __CUDACC__
    return !internal::BlasOperand::Of(rows(), columns(), row_stride(), column_stride()) ||
           std::ranges::any_of(tensor_.strides(), [](int64_t stride) { return stride < 0; });
#else
    // The CPU loads either its rows or its columns as vectors.
    if (!place.is_cpu()) return false;
    if (rows() == 1 || columns() == 1) return row_stride() != 1 || column_stride() != 1;
    return row_stride() != 1 && column_stride() != 1;
#endif
  }

 private:
  int64_t Extent(int axis) const { return axis < 0 ? 1 : tensor_.shape()[axis]; }
  int64_t Stride(int axis, int64_t unused) const {
    return Extent(axis) == 1 ? unused : tensor_.strides()[axis];
  }

  const DenseTensor& tensor_;
  int row_axis_;
  int column_axis_;
};

// The arguments of either operator.
struct Request {
  Operand left() const { return {*a, transpose_a && a->rank() > 1}; }
  Operand right() const { return {*b, transpose_b || b->rank() == 1}; }

  const DenseTensor* a;
  const DenseTensor* b;
  bool transpose_a = false;
  bool transpose_b = false;
  const DenseTensor* bias = nullptr;
  Activation activation = Activation::kNone;
};

[[noreturn]] void Refuse(const Request& request, const std::string& reason) {
  Throw(ErrorCode::kInvalidArgument, "cannot multiply shapes ", request.a->shape(),
        request.transpose_a ? " (transposed)" : "", " and ", request.b->shape(),
        request.transpose_b ? " (transposed)" : "", ": ", reason);
}

Shape ResultShape(const Request& request) {
  if (request.a->rank() == 0 || request.b->rank() == 0) Refuse(request, "one has no axes");
  const Operand a = request.left();
  const Operand b = request.right();
  if (a.columns() != b.rows())
    Refuse(request, StrCat(a.columns(), " columns meet ", b.rows(), " rows"));
  if (request.a->rank() == 2 && request.b->rank() == 2) return {a.rows(), b.columns()};
  Dims extents;
  for (int back = std::max(a.batch_rank(), b.batch_rank()); back > 0; --back) {
    const int64_t left = a.BatchExtent(back);
    const int64_t right = b.BatchExtent(back);
    if (left != right && left != 1 && right != 1)
      Refuse(request, StrCat("batches of ", left, " and ", right, " do not broadcast"));
    extents.push_back(left == 1 ? right : left);
  }
  if (request.a->rank() > 1) extents.push_back(a.rows());
  if (request.b->rank() > 1) extents.push_back(b.columns());
  return extents;
}

// Merges the batch's axes where it can: with each other, and with the rows of `a` if they share one
// matrix of `b`.
void LayOut(const Operand& a, const Operand& b, ProductLayout& layout) {
  layout.size = {a.rows(), b.columns(), a.columns()};
  layout.a.row_stride = a.row_stride();
  layout.a.column_stride = a.column_stride();
  layout.b.row_stride = b.row_stride();
  layout.b.column_stride = b.column_stride();
  const auto resize = [&](int rank) {
    for (Dims* dims : {&layout.batch, &layout.a.batch_strides, &layout.b.batch_strides})
      dims->resize(rank);
  };
  int last = -1;
  for (int back = std::max(a.batch_rank(), b.batch_rank()); back > 0; --back) {
    const int64_t extent = std::max(a.BatchExtent(back), b.BatchExtent(back));
    if (extent == 1) continue;
    if (last >= 0 && layout.a.batch_strides[last] == extent * a.BatchStride(back) &&
        layout.b.batch_strides[last] == extent * b.BatchStride(back)) {
      layout.batch[last] *= extent;
    } else {
      resize(++last + 1);
      layout.batch[last] = extent;
    }
    layout.a.batch_strides[last] = a.BatchStride(back);
    layout.b.batch_strides[last] = b.BatchStride(back);
  }
  if (last < 0 || layout.b.batch_strides[last] != 0) return;
#ifdef __CUDACC__
  if (!internal::BlasOperand::Of(a.rows() * layout.batch[last], a.columns(),
                                 a.rows() == 1 ? layout.a.batch_strides[last] : a.row_stride(),
                                 a.column_stride())) {
    return;
  }
#endif
  if (a.rows() == 1) {
    layout.a.row_stride = layout.a.batch_strides[last];
  } else if (layout.a.batch_strides[last] != a.rows() * a.row_stride()) {
    return;
  }
  layout.size.m *= layout.batch[last];
  resize(last);
}

// A thread an element. Summing in blocks keeps a long product accurate.
template <typename T>
struct DotThread {
  LODEN_HOST_DEVICE void operator()(int64_t i) const {
    using A = ComputeType<T>;
    constexpr int64_t kBlock = 64;
    const ProductLayout& layout = products.layout;
    const int64_t depth = layout.size.k;
    const auto [rows_before, j] = by_columns.Split(i);
    const auto [entry, row_number] = by_rows.Split(rows_before);
    const auto offsets = layout.OffsetsOf(entry);
    const T* row = layout.a.At(products.a + offsets.a).At(row_number, 0);
    const T* column = layout.b.At(products.b + offsets.b).At(0, j);
    double total = products.bias == nullptr ? 0 : Load<A>(products.bias, j);
    for (int64_t first = 0; first < depth; first += kBlock) {
      A block = 0;
      for (int64_t k = first; k < Min(first + kBlock, depth); ++k) {
        block +=
            Load<A>(row, k * layout.a.column_stride) * Load<A>(column, k * layout.b.row_stride);
      }
      total += block;
    }
    auto value = static_cast<A>(total);
    internal::VisitActivation(products.activation, [&](auto apply) { value = apply(value); });
    Store(products.out, i, value);
  }

  Products<T> products;
  device::Divider by_rows = device::Divider(products.layout.size.m);
  device::Divider by_columns = device::Divider(products.layout.size.n);
};

#ifdef __CUDACC__
struct BiasThenActivate {
  template <typename A>
  LODEN_HOST_DEVICE A operator()(A product, A bias) const {
    A value = product + bias;
    internal::VisitActivation(activation, [&](auto apply) { value = apply(value); });
    return value;
  }

  Activation activation;
};

template <typename T, typename A = ComputeType<T>>
void RunWithCublas(Launch& launch, const Request& request, const Products<T>& products,
                   const DenseTensor& result) {
  if (request.bias == nullptr && request.activation == Activation::kNone)
    return internal::MultiplyWithCublas(launch, products, products.out);
  const Context& ctx = launch.context();
  // A half type is rounded only once the bias is in.
  const DenseTensor sums =
      std::is_same_v<T, A> ? result : Empty(ctx, result.shape(), kDataTypeOf<A>);
  internal::MultiplyWithCublas(launch, products, launch.Write<A>(sums));
  MapInto<T>(ctx, BiasThenActivate{request.activation}, {result}, As<A>{sums},
             request.bias != nullptr ? *request.bias : Zeros(ctx, {}, result.dtype()));
}
#endif

template <typename T>
void Run(const Context& ctx, const Request& request, const DenseTensor& result) {
  Launch launch(ctx);
  Products<T> products;
  products.a = launch.Read<T>(*request.a);
  products.b = launch.Read<T>(*request.b);
  products.bias = request.bias == nullptr ? nullptr : launch.Read<T>(*request.bias);
  products.activation = request.activation;
  products.out = launch.Write<T>(result);
  if (result.numel() == 0) return;
  LayOut(request.left(), request.right(), products.layout);
#ifdef __CUDACC__
  // A call of cuBLAS takes longer than a small product does.
  const int64_t depth = products.layout.size.k;
  if (depth > 128 || depth * result.numel() > 1 << 21)
    return RunWithCublas(launch, request, products, result);
#else
  if (ctx.place().is_cpu()) return internal::MultiplyOnCpu(ctx, products);
#endif
  device::RunThreads(launch, result.numel(), DotThread<T>{products});
}

DenseTensor Multiply(const Context& ctx, Request request, Out out, decltype(Run<float>)* run) {
  const Shape shape = ResultShape(request);
  request.b->RequireDataType(request.a->dtype());
  DenseTensor result =
      out.GetPacked(ctx, shape, request.a->dtype(), {request.a, request.b, request.bias});
  std::optional<DenseTensor> packed_a;
  std::optional<DenseTensor> packed_b;
  std::optional<DenseTensor> packed_bias;
  if (request.bias != nullptr && !request.bias->is_contiguous())
    request.bias = &packed_bias.emplace(Contiguous(ctx, *request.bias));
  if (request.left().NeedsPacking(ctx.place()))
    request.a = &packed_a.emplace(Contiguous(ctx, *request.a));
  if (request.right().NeedsPacking(ctx.place()))
    request.b = &packed_b.emplace(Contiguous(ctx, *request.b));
  run(ctx, request, result);
  if (out.given() != nullptr) result = out.Deliver(ctx, result);
  return result;
}

template <typename T>
DenseTensor MatMulKernel(const Context& ctx, const DenseTensor& a, const DenseTensor& b,
                         bool transpose_a, bool transpose_b, Out out) {
  return Multiply(ctx, {&a, &b, transpose_a, transpose_b}, out, Run<T>);
}

template <typename T>
DenseTensor LinearKernel(const Context& ctx, const DenseTensor& x, const DenseTensor& weight,
                         const std::optional<DenseTensor>& bias, Activation activation, Out out) {
  LODEN_REQUIRE(weight.rank() == 2, kInvalidArgument, "the weight must be [k, n], not ",
                weight.shape());
  LODEN_REQUIRE(activation <= Activation::kTanh, kInvalidArgument, "there is no activation ",
                static_cast<int>(activation));
  Request request{.a = &x, .b = &weight, .activation = activation};
  if (bias) {
    LODEN_REQUIRE(bias->rank() == 1 && bias->numel() == weight.extent(1), kInvalidArgument,
                  "a bias of shape ", bias->shape(), " does not fit a weight of shape ",
                  weight.shape());
    bias->RequireDataType(x.dtype());
    request.bias = &*bias;
  }
  return Multiply(ctx, request, out, Run<T>);
}

LODEN_REGISTER_KERNEL("matmul", MatMulKernel, FloatTypes, "a", "b", Parameter("transpose_a", false),
                      Parameter("transpose_b", false), "out");
LODEN_REGISTER_KERNEL("linear", LinearKernel, FloatTypes, RowWise("x"), "weight", "bias",
                      Parameter("activation", Activation::kNone), "out");

}  // namespace
}  // namespace loden
