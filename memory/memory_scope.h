#pragma once

#include <string>

namespace loden {

// Names what this thread is doing for as long as it lives. Memory traces draw it as a span, and
// DebugAllocator labels allocations with it. Scopes nest, and end on the thread that began them.
class MemoryScope {
 public:
  explicit MemoryScope(std::string name);
  ~MemoryScope();
  MemoryScope(const MemoryScope&) = delete;
  MemoryScope& operator=(const MemoryScope&) = delete;

  // This thread's scopes, outermost first: "step/forward".
  static std::string Path();

 private:
  std::string name_;
  const MemoryScope* outer_;
  double began_;
};

}  // namespace loden
