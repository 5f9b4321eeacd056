#pragma once

#include <memory>

#include "loden/core/backend_extensions.h"

namespace loden::cuda {

class CudaGraphs : public GraphCapturer {
 public:
  void BeginCapture(NativeStream stream) override;
  std::unique_ptr<NativeGraph> EndCapture(NativeStream stream) override;
  void KeepWithGraph(NativeStream stream, std::shared_ptr<void> object) override;
};

}  // namespace loden::cuda
