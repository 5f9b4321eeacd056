#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <variant>

#include "loden/framework/dense_tensor.h"
#include "loden/framework/lod_tensor.h"
#include "loden/framework/selected_rows.h"

namespace loden {

// What a Pipe carries. Names and the payload may hold any bytes.
struct Message {
  using Tensor = std::variant<DenseTensor, LoDTensor, SelectedRows>;

  // Throws unless there is a tensor of that name and kind.
  template <typename T = DenseTensor>
  const T& Get(std::string_view name) const {
    const auto found = tensors.find(name);
    LODEN_REQUIRE(found != tensors.end(), kNotFound, "the message has no tensor '", name, "'");
    LODEN_REQUIRE(std::holds_alternative<T>(found->second), kInvalidArgument, "the message's '",
                  name, "' is another kind of tensor");
    return std::get<T>(found->second);
  }

  std::map<std::string, Tensor, std::less<>> tensors = {};
  std::string payload = {};
};

}  // namespace loden
