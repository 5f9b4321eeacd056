#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "loden/tools/bench/harness/arguments.h"

namespace loden::bench {

// The attributes that no case of the `dense` suite varies.
inline constexpr double kScale = 1.5;
inline constexpr double kShift = 0.25;
inline constexpr double kClampLimit = 2;
inline constexpr double kLeak = 0.125;
inline constexpr double kFillValue = 3;
inline constexpr double kEpsilon = 1e-5;

// Whichever of these a case has.
template <typename Tensor>
struct DenseOperands {
  DenseOperands(const Arguments& arguments, Tensor (*input)(const Arguments&, const std::string&)) {
    const auto read = [&](const char* name, Tensor& tensor) {
      if (arguments.Has(name)) tensor = input(arguments, name);
    };
    read("x", x);
    read("y", y);
    read("dy", dy);
    read("weight", weight);
    read("bias", bias);
    read("indices", indices);
    read("condition", condition);
    if (arguments.Has("shape")) shape = arguments.Integers("shape");
    if (arguments.Has("axis")) axis = arguments.Integer("axis");
    if (arguments.Has("k")) k = arguments.Integer("k");
  }

  Tensor x, y, dy, weight, bias, indices, condition;
  std::vector<int64_t> shape;
  std::optional<int64_t> axis;  // Without one, a reduction is over all.
  int64_t k = 0;
};

}  // namespace loden::bench
