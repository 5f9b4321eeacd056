#pragma once

// Lets LODEN_CUDA_CHECK take NCCL's calls too.
//   LODEN_CUDA_CHECK(ncclGetUniqueId(&id));

#include <nccl.h>

#include <string_view>

#include "loden/core/cuda/check.h"
#include "loden/core/error.h"

namespace loden::cuda {

// A non-blocking communicator answers ncclInProgress, which is no failure.
inline void Check(ncclResult_t status, std::string_view call) {
  if (status == ncclSuccess || status == ncclInProgress) return;
  const std::string_view detail = ncclGetLastError(nullptr);
  Throw(ErrorCode::kDevice, call.substr(0, call.find('(')), " failed with NCCL error ", status,
        ": ", ncclGetErrorString(status), detail.empty() ? "" : ". NCCL's last warning: ", detail);
}

}  // namespace loden::cuda
