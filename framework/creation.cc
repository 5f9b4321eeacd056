#include "loden/framework/creation.h"

#include "loden/memory/copy.h"

namespace loden {

DenseTensor Zeros(const Context& ctx, const Shape& shape, DataType dtype) {
  DenseTensor tensor = Empty(ctx, shape, dtype);
  FillBytes(ctx.stream(), *tensor.storage().allocation(), 0, tensor.storage().size(), 0);
  return tensor;
}

}  // namespace loden
