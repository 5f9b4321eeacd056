// Loden's side of the `alloc` suite.

#include "loden/tools/bench/workloads/alloc.h"

#include "loden/memory/default_allocator.h"

namespace loden::bench {
namespace {

const Operation kAllocate("allocate", [](const Arguments& arguments) -> Formulations {
  const Place place(arguments.Text("place"));
  Allocator* allocator = DefaultAllocator(place).get();
  const auto allocate = [allocator, stream = &Stream::Default(place)](size_t bytes) {
    return allocator->Allocate(bytes, kBlockAlignment, *stream);
  };
  Formulation formulation =
      std::make_shared<AllocCase>(arguments, allocate)->Formulate("default", allocate);
  formulation.peak_memory = [allocator] { return allocator->Stats().peak_reserved_bytes; };
  return {formulation};
});

}  // namespace
}  // namespace loden::bench
