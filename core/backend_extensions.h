#pragma once

// More that a back end may offer, by deriving publicly from these as well as from Backend.

#include <cstddef>
#include <memory>

#include "loden/core/backend.h"
#include "loden/core/place.h"

namespace loden {

// Null if the place's back end lacks it.
template <typename Extension>
Extension* ExtensionOf(Place place) {
  return dynamic_cast<Extension*>(&place.backend());
}

// Recorded work. It may be destroyed while a launch of it is still queued.
class NativeGraph {
 public:
  virtual ~NativeGraph() = default;

  virtual void Launch(NativeStream stream) = 0;
};

// Records a stream's work instead of running it. Programs use Graph.
//
// These ruin a capture: waiting for the stream or for an event recorded in it, making it wait for
// an event from outside, and copying pageable memory. The layers above refuse them first.
class GraphCapturer {
 public:
  virtual ~GraphCapturer() = default;

  virtual void BeginCapture(NativeStream stream) = 0;
  // Throws if the capture was ruined. Either way the stream runs its work again.
  virtual std::unique_ptr<NativeGraph> EndCapture(NativeStream stream) = 0;
  // Holds `object` until the graph that is being captured, by anyone, is gone and has finished.
  virtual void KeepWithGraph(NativeStream stream, std::shared_ptr<void> object) = 0;
};

// Sends a few bytes inside the stream's command itself, which beats staging them.
class InlineUploader {
 public:
  virtual ~InlineUploader() = default;

  virtual size_t max_inline_bytes() const = 0;
  // It has read `from` when it returns, and does not wait for the stream.
  virtual void UploadInline(NativeStream stream, void* to, const void* from, size_t bytes) = 0;
};

class StreamAdopter {
 public:
  virtual ~StreamAdopter() = default;

  // Checks an embedder's stream, and returns a handle for it that means the same on every thread.
  virtual NativeStream Adopt(NativeStream stream) = 0;
};

}  // namespace loden
