#include <limits>

#include "loden/framework/math.h"
#include "loden/framework/operators/registration.h"
#include "loden/framework/patterns/indices.h"
#include "loden/framework/patterns/map_rows.h"

namespace loden {
namespace {

LODEN_HOST_DEVICE auto Top(auto row, auto x) {
  return row.Max([=](int64_t j) { return x[j]; });
}

// Keeps each element's power, and returns the factor that makes them add up to one.
LODEN_HOST_DEVICE auto Exponentiate(auto row, auto x, auto powers) {
  const auto top = Top(row, x);
  return 1 / row.Sum([=](int64_t j) { return powers[j] = Exp(x[j] - top); });
}

LODEN_HOST_DEVICE auto LogOfPowers(auto row, auto x, auto top) {
  return Log(row.Sum([=](int64_t j) { return Exp(x[j] - top); }));
}

struct SoftmaxRow {
  LODEN_HOST_DEVICE void operator()(auto row, auto x, auto powers, auto y) const {
    const auto scale = Exponentiate(row, x, powers);
    row.ForEach([=](int64_t j) { y[j] = powers[j] * scale; });
  }
};

struct LogSoftmaxRow {
  LODEN_HOST_DEVICE void operator()(auto row, auto x, auto y) const {
    const auto top = Top(row, x);
    const auto log_total = LogOfPowers(row, x, top);
    row.ForEach([=](int64_t j) { y[j] = x[j] - top - log_total; });
  }
};

struct SoftmaxGradRow {
  LODEN_HOST_DEVICE void operator()(auto row, auto dy, auto y, auto dx) const {
    const auto mean = row.Sum([=](int64_t j) { return dy[j] * y[j]; });
    row.ForEach([=](int64_t j) { dx[j] = y[j] * (dy[j] - mean); });
  }
};

struct LogSoftmaxGradRow {
  LODEN_HOST_DEVICE void operator()(auto row, auto dy, auto y, auto dx) const {
    const auto total = row.Sum([=](int64_t j) { return dy[j]; });
    row.ForEach([=](int64_t j) { dx[j] = dy[j] - Exp(y[j]) * total; });
  }
};

// A device has only reported a bad label, and goes on without its row.
struct LabelFilter {
  LODEN_HOST_DEVICE bool Counts(int64_t label, int64_t classes) const {
    return label != ignored && label >= 0 && label < classes;
  }

  int64_t ignored;
};

struct CrossEntropyRow : LabelFilter {
  LODEN_HOST_DEVICE void operator()(auto row, auto x, int64_t label, auto loss) const {
    if (!Counts(label, row.size())) return loss = 0;
    const auto top = Top(row, x);
    loss = LogOfPowers(row, x, top) - (x[label] - top);
  }
};

struct CrossEntropyGradRow : LabelFilter {
  LODEN_HOST_DEVICE void operator()(auto row, auto x, int64_t label, auto dloss, auto powers,
                                    auto dx) const {
    if (!Counts(label, row.size())) return row.ForEach([=](int64_t j) { dx[j] = 0; });
    const auto scale = Exponentiate(row, x, powers) * dloss;
    row.ForEach([=](int64_t j) { dx[j] = powers[j] * scale - (j == label ? dloss : 0); });
  }
};

using Tensor = const DenseTensor&;

template <typename T>
DenseTensor SoftmaxKernel(const Context& ctx, Tensor x, int64_t axis, Out out) {
  return MapRowsAlong<T>(ctx, axis, SoftmaxRow(), x, Scratch(), out);
}

template <typename T>
DenseTensor LogSoftmaxKernel(const Context& ctx, Tensor x, int64_t axis, Out out) {
  return MapRowsAlong<T>(ctx, axis, LogSoftmaxRow(), x, out);
}

template <typename Functor>
struct Gradient {
  template <typename T>
  static DenseTensor Kernel(const Context& ctx, Tensor dy, Tensor y, int64_t axis, Out out) {
    return MapRowsAlong<T>(ctx, axis, Functor(), dy, y, out);
  }
};

Indices CheckLabels(const Context& ctx, Tensor logits, Tensor labels,
                    std::optional<int64_t> ignored) {
  LODEN_REQUIRE(labels.shape().dims() == logits.shape().dims().Without(logits.shape().Axis(-1)),
                kInvalidArgument, "labels of shape ", labels.shape(),
                " are not one for each row of logits of shape ", logits.shape());
  return {ctx, labels, logits.extent(-1), ignored};
}

template <typename T>
DenseTensor CrossEntropyKernel(const Context& ctx, Tensor logits, Tensor labels,
                               std::optional<int64_t> ignored, Out out) {
  const Indices checked = CheckLabels(ctx, logits, labels, ignored);
  return MapRows<T>(ctx, CrossEntropyRow{{ignored.value_or(-1)}}, logits,
                    PerRow<int64_t>{checked.tensor()}, OutPerRow<>{out});
}

template <typename T>
DenseTensor CrossEntropyGradKernel(const Context& ctx, Tensor dloss, Tensor logits, Tensor labels,
                                   std::optional<int64_t> ignored, Out out) {
  const Indices checked = CheckLabels(ctx, logits, labels, ignored);
  return MapRows<T>(ctx, CrossEntropyGradRow{{ignored.value_or(-1)}}, logits,
                    PerRow<int64_t>{checked.tensor()}, PerRow<>{dloss}, Scratch(), out);
}

LODEN_REGISTER_KERNEL("softmax", SoftmaxKernel, FloatTypes, RowWise("x"), Parameter("axis", -1),
                      "out");
LODEN_REGISTER_KERNEL("log_softmax", LogSoftmaxKernel, FloatTypes, RowWise("x"),
                      Parameter("axis", -1), "out");
LODEN_REGISTER_KERNEL("softmax_grad", Gradient<SoftmaxGradRow>::Kernel, FloatTypes, RowWise("dy"),
                      RowWise("y"), Parameter("axis", -1), "out");
LODEN_REGISTER_KERNEL("log_softmax_grad", Gradient<LogSoftmaxGradRow>::Kernel, FloatTypes,
                      RowWise("dy"), RowWise("y"), Parameter("axis", -1), "out");
LODEN_REGISTER_KERNEL("cross_entropy", CrossEntropyKernel, FloatTypes, RowWise("logits"),
                      ElementWise("labels"), "ignored_label", "out");
LODEN_REGISTER_KERNEL("cross_entropy_grad", CrossEntropyGradKernel, FloatTypes,
                      ElementWise("dloss"), RowWise("logits"), ElementWise("labels"),
                      "ignored_label", "out");

}  // namespace
}  // namespace loden
