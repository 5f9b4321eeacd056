#pragma once

#include <memory>
#include <optional>

#include "loden/framework/dense_tensor.h"

namespace loden {

// Remembers a tensor without keeping its memory alive.
class WeakTensor {
 public:
  explicit WeakTensor(const DenseTensor& tensor)
      : allocation_(tensor.storage().allocation()),
        shape_(tensor.shape()),
        strides_(tensor.strides()),
        offset_(tensor.offset()),
        dtype_(tensor.dtype()),
        read_only_(tensor.storage().read_only()) {}

  // The same view, for as long as anything else holds its Allocation.
  std::optional<DenseTensor> Lock() const {
    const Storage storage(allocation_.lock());
    if (storage.allocation() == nullptr) return std::nullopt;
    return DenseTensor(read_only_ ? storage.ReadOnly() : storage, dtype_, shape_, strides_,
                       offset_);
  }

 private:
  std::weak_ptr<Allocation> allocation_;
  Shape shape_;
  Dims strides_;
  int64_t offset_;
  DataType dtype_;
  bool read_only_;
};

}  // namespace loden
