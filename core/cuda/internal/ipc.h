#pragma once

#include "loden/core/inter_process/inter_process.h"

namespace loden::cuda {

// CUDA IPC, for blocks from cudaMalloc. Never destroyed.
InterProcess& CudaInterProcess();

}  // namespace loden::cuda
