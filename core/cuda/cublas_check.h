#pragma once

// Makes LODEN_CUDA_CHECK take cuBLAS's results. It needs @cuda//:cublas.

#include <cublas_v2.h>

#include "loden/core/cuda/check.h"

namespace loden::cuda {

inline void Check(cublasStatus_t status, std::string_view call) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  const std::string message =
      StrCat(call.substr(0, call.find('(')), " failed with ", cublasGetStatusName(status), ": ",
             cublasGetStatusString(status));
  if (status == CUBLAS_STATUS_ALLOC_FAILED) throw OutOfMemory(message);
  throw Error(ErrorCode::kDevice, message);
}

}  // namespace loden::cuda
