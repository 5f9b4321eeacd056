#pragma once

// For code that cannot be part of a graph, to say so before it ruins the capture.

#include <string_view>

#include "loden/core/stream.h"

namespace loden {

// Whether the stream's work is being recorded, by a Graph or by the embedder, and not run.
bool IsCapturing(const Stream& stream);

// Throws kFailedPrecondition: "a graph cannot capture <what>".
[[noreturn]] void ThrowNotCapturable(std::string_view what);

inline void RefuseIfCapturing(const Stream& stream, std::string_view what) {
  if (IsCapturing(stream)) ThrowNotCapturable(what);
}

}  // namespace loden
