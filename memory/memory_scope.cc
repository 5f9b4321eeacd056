#include "loden/memory/memory_scope.h"

#include <utility>

#include "loden/memory/memory_trace.h"

namespace loden {
namespace {

thread_local const MemoryScope* innermost = nullptr;

}  // namespace

MemoryScope::MemoryScope(std::string name)
    : name_(std::move(name)), outer_(std::exchange(innermost, this)), began_(MemoryTrace::Now()) {}

MemoryScope::~MemoryScope() {
  innermost = outer_;
  MemoryTrace::ScopeEnded(name_, began_);
}

std::string MemoryScope::Path() {
  std::string path;
  for (const MemoryScope* scope = innermost; scope != nullptr; scope = scope->outer_) {
    path.insert(0, scope == innermost ? scope->name_ : scope->name_ + '/');
  }
  return path;
}

}  // namespace loden
