// The peers' side of the `alloc` suite: a general-purpose heap behind Loden's own shared handle.

#include "loden/tools/bench/workloads/alloc.h"

#include <cstddef>
#include <cstdlib>
#include <memory>
#include <new>
#include <string>

// Null unless mimalloc is preloaded. That build replaces no standard function.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
[[gnu::weak]] void* mi_malloc(size_t bytes);
[[gnu::weak]] void* mi_malloc_aligned(size_t bytes, size_t alignment);
[[gnu::weak]] void mi_free(void* data);
}
// NOLINTEND(readability-identifier-naming)

namespace loden::bench {
namespace {

using std::string_literals::operator""s;

void* NotNull(void* data) { return data != nullptr ? data : throw std::bad_alloc(); }

struct Malloc {
  static constexpr char kName[] = "malloc";
  static void* Allocate(size_t bytes) { return NotNull(std::malloc(bytes)); }
  static void Free(void* data, size_t) { std::free(data); }
  // Not aligned_alloc, which conda-forge's jemalloc leaves to glibc.
  static void* AllocateAligned(size_t bytes) {
    void* data = nullptr;
    return posix_memalign(&data, kBlockAlignment, bytes) == 0 ? data : throw std::bad_alloc();
  }
  static void FreeAligned(void* data, size_t) { std::free(data); }
};

// Telling tcmalloc or jemalloc the size of a block saves it a look-up.
struct SizedNew {
  static constexpr char kName[] = "sized_new";
  static constexpr std::align_val_t kAlignment{kBlockAlignment};
  static void* Allocate(size_t bytes) { return operator new(bytes); }
  static void Free(void* data, size_t bytes) { operator delete(data, bytes); }
  static void* AllocateAligned(size_t bytes) { return operator new(bytes, kAlignment); }
  static void FreeAligned(void* data, size_t bytes) { operator delete(data, bytes, kAlignment); }
};

struct Mimalloc {
  static constexpr char kName[] = "mi_malloc";
  static void* Allocate(size_t bytes) { return NotNull(mi_malloc(bytes)); }
  static void Free(void* data, size_t) { mi_free(data); }
  static void* AllocateAligned(size_t bytes) {
    return NotNull(mi_malloc_aligned(bytes, kBlockAlignment));
  }
  static void FreeAligned(void* data, size_t) { mi_free(data); }
};

// Puts the handle on the peer's heap too.
template <typename T, typename Heap>
struct HandleAllocator {
  static_assert(alignof(T) <= alignof(std::max_align_t));
  using value_type = T;

  HandleAllocator() = default;
  template <typename U>
  explicit HandleAllocator(HandleAllocator<U, Heap>) {}

  T* allocate(size_t count) { return static_cast<T*>(Heap::Allocate(count * sizeof(T))); }
  void deallocate(T* data, size_t count) { Heap::Free(data, count * sizeof(T)); }
  bool operator==(const HandleAllocator&) const = default;
};

template <typename Heap>
Block Share(void* data, size_t bytes, Allocation::Releaser release, void* owner = nullptr) {
  return std::allocate_shared<Allocation>(HandleAllocator<Allocation, Heap>(), data, bytes,
                                          MemorySpace(), StreamId::kHost, release, owner);
}

template <typename Heap>
constexpr auto kAligned = [](size_t bytes) {
  return Share<Heap>(Heap::AllocateAligned(bytes), bytes, [](Allocation& block) noexcept {
    Heap::FreeAligned(block.UnorderedData(), block.size());
  });
};

// Aligning a larger block ourselves avoids a heap's slower path for aligned requests.
template <typename Heap>
constexpr auto kPadded = [](size_t bytes) {
  void* start = Heap::Allocate(bytes + kBlockAlignment);
  void* data =
      static_cast<std::byte*>(start) + -reinterpret_cast<uintptr_t>(start) % kBlockAlignment;
  const auto release = [](Allocation& block) noexcept {
    Heap::Free(block.owner(), block.size() + kBlockAlignment);
  };
  return Share<Heap>(data, bytes, release, start);
};

template <typename Heap, typename... Others>
Formulations FormulateOn(const Arguments& arguments) {
  const auto work = std::make_shared<AllocCase>(arguments, kAligned<Heap>);
  const auto aligned = work->Formulate(Heap::kName, kAligned<Heap>);
  // Touching pages takes seconds a call, and hides any difference between these.
  if (work->touches()) return {aligned};
  return {aligned, work->Formulate(Heap::kName + "_padded"s, kPadded<Heap>),
          work->Formulate(Others::kName, kAligned<Others>)...,
          work->Formulate(Others::kName + "_padded"s, kPadded<Others>)...};
}

const Operation kAllocate("allocate", [](const Arguments& arguments) {
  return mi_malloc != nullptr ? FormulateOn<Mimalloc>(arguments)
                              : FormulateOn<Malloc, SizedNew>(arguments);
});

}  // namespace
}  // namespace loden::bench
