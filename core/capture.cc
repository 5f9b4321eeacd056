#include "loden/core/capture.h"

#include "loden/core/backend.h"
#include "loden/core/error.h"

namespace loden {

bool IsCapturing(const Stream& stream) {
  return !stream.is_host() && stream.place().backend().IsCapturing(stream.native());
}

void ThrowNotCapturable(std::string_view what) {
  Throw(ErrorCode::kFailedPrecondition, "a graph cannot capture ", what);
}

}  // namespace loden
