#pragma once

#include "loden/core/backend.h"

namespace loden {

// A base for a one-device back end whose work is done when a call returns, so that streams and
// events need no state.
class SynchronousBackend : public Backend {
 public:
  using Backend::Backend;

  int DeviceCount() final { return 1; }
  NativeStream CreateStream(int /*device*/) final { return {}; }
  void DestroyStream(NativeStream /*stream*/) noexcept final {}
  void Synchronize(NativeStream /*stream*/) final {}
  NativeEvent CreateEvent(int /*device*/) final { return {}; }
  void Record(NativeEvent /*event*/, NativeStream /*stream*/) final {}
  void Wait(NativeStream /*stream*/, NativeEvent /*event*/) final {}
  bool IsDone(NativeEvent /*event*/) final { return true; }
  void Synchronize(NativeEvent /*event*/) final {}
};

}  // namespace loden
