#include "loden/tools/bench/libtorch/onednn.h"

#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/ones.h>

namespace loden::bench {

bool HasOneDnn(at::ScalarType type) try {
  const at::Tensor x = at::ones({2, 2}, type);
  return OneDnnLinear(x, x).defined();
} catch (const std::exception&) {
  return false;
}

at::Tensor OneDnnLinear(const at::Tensor& x, const at::Tensor& weight,
                        const std::optional<at::Tensor>& bias, std::string_view activation) {
  using at::Tensor;
  using Scalars = c10::List<std::optional<at::Scalar>>;
  static const auto op =
      c10::Dispatcher::singleton()
          .findSchemaOrThrow("mkldnn::_linear_pointwise", "")
          .typed<Tensor(const Tensor&, const Tensor&, const std::optional<Tensor>&,
                        std::string_view, Scalars, std::optional<std::string_view>)>();
  static const Scalars none;
  const Tensor transposed = weight.is_contiguous() ? weight.t() : weight.t().contiguous();
  return op.call(x, transposed, bias, activation == "silu" ? "swish" : activation, none, "none");
}

}  // namespace loden::bench
