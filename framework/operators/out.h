#pragma once

#include <initializer_list>

#include "loden/framework/dense_tensor.h"
#include "loden/framework/lod_tensor.h"

namespace loden {

// Where an operator puts a result: in a new tensor, or in one that the caller gives.
//
//   DenseTensor y = Relu(ctx, x);
//   Relu(ctx, x, y);
//   Relu(ctx, x, x);
//
// A given tensor has the result's shape and dtype, and any layout. If it overlaps an input, the
// result is as if the input had been read first. An Out borrows it for the length of the call.
// Kernels take one by value and hand it to a pattern.
class Out {
 public:
  Out() = default;
  // NOLINTBEGIN(google-explicit-constructor): the tensor itself is the argument.
  Out(const DenseTensor& tensor) : given_(&tensor) {}
  Out(const LoDTensor& tensor) : given_(&tensor.values()) {}
  // NOLINTEND(google-explicit-constructor)

  // Null if the result is to be new.
  const DenseTensor* given() const { return given_; }

  // The given tensor, checked, or else a new one.
  DenseTensor Get(const Context& ctx, const Shape& shape, DataType dtype) const {
    if (given_ == nullptr) return {ctx, shape, dtype};
    Check(ctx, shape, dtype);
    return *given_;
  }

  // For code that needs contiguous memory which no input shares: the given tensor if it is that,
  // or else a new one. Fill it, and return Deliver's result.
  DenseTensor GetPacked(const Context& ctx, const Shape& shape, DataType dtype,
                        std::initializer_list<const DenseTensor*> inputs) const {
    return given_ == nullptr ? DenseTensor(ctx, shape, dtype) : Pack(ctx, shape, dtype, inputs);
  }

  // The given tensor, once it holds `result`; or else `result`.
  DenseTensor Deliver(const Context& ctx, DenseTensor result) const {
    if (given_ == nullptr) return result;
    return CopyIn(ctx, result);
  }

 private:
  void Check(const Context& ctx, const Shape& shape, DataType dtype) const;
  DenseTensor Pack(const Context& ctx, const Shape& shape, DataType dtype,
                   std::initializer_list<const DenseTensor*> inputs) const;
  DenseTensor CopyIn(const Context& ctx, const DenseTensor& result) const;

  const DenseTensor* given_ = nullptr;
};

}  // namespace loden
