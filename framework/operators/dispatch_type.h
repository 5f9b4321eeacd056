#pragma once

#include <optional>
#include <vector>

#include "loden/framework/lod_tensor.h"
#include "loden/framework/selected_rows.h"

namespace loden::internal {

// Sees a call's arguments in order, and finds the dtype that picks its kernel: the first tensor's,
// or else the first dtype argument, or else float32.
class DispatchTypeFinder {
 public:
  void See(const DenseTensor& tensor) {
    if (!of_tensor_) of_tensor_ = tensor.dtype();
  }
  void See(const LoDTensor& tensor) { See(tensor.values()); }
  void See(const SelectedRows& tensor) { See(tensor.values()); }
  template <typename T>
  void See(const std::vector<T>& tensors) {
    if (!tensors.empty()) See(tensors[0]);
  }
  void See(DataType dtype) {
    if (!of_attribute_) of_attribute_ = dtype;
  }
  template <typename T>
  void See(const std::optional<T>& argument) {
    if (argument) See(*argument);
  }
  template <typename T>
  void See(const T& /*attribute*/) {}

  DataType dtype() const { return of_tensor_.value_or(of_attribute_.value_or(DataType::kFloat32)); }

 private:
  std::optional<DataType> of_tensor_;
  std::optional<DataType> of_attribute_;
};

}  // namespace loden::internal
