#pragma once

// DLPack's names for dtypes and places. Each function throws if there is none.

#include <dlpack/dlpack.h>

#include "loden/core/data_type.h"
#include "loden/memory/memory_space.h"

namespace loden::internal {

DLDataType ToDLDataType(DataType dtype);
DataType FromDLDataType(DLDataType dtype);

DLDevice ToDLDevice(MemorySpace space);
// kDLExtDev does not say whose device it is, so it means one of the back end of `extension`.
MemorySpace FromDLDevice(DLDevice device, Place extension);

}  // namespace loden::internal
