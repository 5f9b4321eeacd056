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

struct SoftmaxRow : AcrossRows {
  LODEN_HOST_DEVICE void operator()(auto row, auto x, auto powers, auto y) const {
    const auto scale = Exponentiate(row, x, powers);
    row.ForEach([=](int64_t j) { y[j] = powers[j] * scale; });
  }
};

struct LogSoftmaxRow : AcrossRows {
  LODEN_HOST_DEVICE void operator()(auto row, auto x, auto y) const {
    const auto top = Top(row, x);
    const auto log_total = LogOfPowers(row, x, top);
    row.ForEach([=](int64_t j) { y[j] = x[j] - top - log_total; });
  }
};

struct SoftmaxGradRow : AcrossRows {
  LODEN_HOST_DEVICE void operator()(auto row, auto dy, auto y, auto dx) const {
    const auto mean = row.Sum([=](int64_t j) { return dy[j] * y[j]; });
    row.ForEach([=](int64_t j) { dx[j] = y[j] * (dy[j] - mean); });
  }
};

struct LogSoftmaxGradRow : AcrossRows {
  LODEN_HOST_DEVICE void operator()(auto row, auto dy, auto y, auto dx) const {
    const auto total = row.Sum([=](int64_t j) { return dy[j]; });
    row.ForEach([=](int64_t j) { dx[j] = dy[j] - Exp(y[j]) * total; });
  }
};

// A row has no class if its label is ignored, or bad: a device has only reported that, and goes on.
struct Labelled : AcrossRows {
  static constexpr int32_t kNoClass = -1;

  LODEN_HOST_DEVICE auto ClassOf(auto label, int64_t classes) const {
    return Each(
        [=, skipped = ignored](int64_t number) {
          return (number != skipped) & (number >= 0) & (number < classes)
                     ? static_cast<int32_t>(number)
                     : kNoClass;
        },
        label);
  }

  int64_t ignored;
};

struct CrossEntropyRow : Labelled {
  LODEN_HOST_DEVICE void operator()(auto row, auto x, auto label, auto loss) const {
    const auto chosen = ClassOf(label, row.size());
    const auto top = Top(row, x);
    const auto surprise =
        LogOfPowers(row, x, top) - (x[Each([](int32_t c) { return Max(c, 0); }, chosen)] - top);
    loss = Each([](int32_t c, auto value) { return c == kNoClass ? 0 : value; }, chosen, surprise);
  }
};

struct CrossEntropyGradRow : Labelled {
  LODEN_HOST_DEVICE void operator()(auto row, auto x, auto label, auto dloss, auto powers,
                                    auto dx) const {
    const auto chosen = ClassOf(label, row.size());
    const auto scale = Exponentiate(row, x, powers);
    row.ForEach([=](int64_t j) {
      dx[j] = Each(
          [column = static_cast<int32_t>(j)](int32_t c, auto chance, auto slope) {
            return c == kNoClass ? 0 : (c == column ? chance - 1 : chance) * slope;
          },
          chosen, powers[j] * scale, dloss);
    });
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
  LODEN_REQUIRE(labels.numel() == 0 || (logits.numel() > 0 && logits.extent(-1) <= INT32_MAX),
                kInvalidArgument, "there must be from 1 to 2^31 - 1 classes, not ",
                logits.extent(-1));
  return {ctx, labels, logits.extent(-1), ignored};
}

template <typename T>
DenseTensor CrossEntropyKernel(const Context& ctx, Tensor logits, Tensor labels,
                               std::optional<int64_t> ignored, Out out) {
  const Indices checked = CheckLabels(ctx, logits, labels, ignored);
  return MapRows<T>(ctx, CrossEntropyRow{{{}, ignored.value_or(-1)}}, logits,
                    PerRow<int64_t>{checked.tensor()}, OutPerRow<>{out});
}

template <typename T>
DenseTensor CrossEntropyGradKernel(const Context& ctx, Tensor dloss, Tensor logits, Tensor labels,
                                   std::optional<int64_t> ignored, Out out) {
  const Indices checked = CheckLabels(ctx, logits, labels, ignored);
  return MapRows<T>(ctx, CrossEntropyGradRow{{{}, ignored.value_or(-1)}}, logits,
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
