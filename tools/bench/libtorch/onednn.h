#pragma once

// The fused oneDNN product that torch.compile calls. On some CPUs it beats libtorch's own.

#include <ATen/core/Tensor.h>

#include <optional>
#include <string_view>

namespace loden::bench {

bool HasOneDnn(at::ScalarType type);

// activation(x weight + bias)
at::Tensor OneDnnLinear(const at::Tensor& x, const at::Tensor& weight,
                        const std::optional<at::Tensor>& bias = {},
                        std::string_view activation = "none");

}  // namespace loden::bench
