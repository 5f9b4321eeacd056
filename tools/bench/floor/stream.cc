// The floor: how long it takes just to read and write a case's bytes, in order and on huge pages.

#include <emmintrin.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <new>
#include <span>
#include <string>

#include "loden/tools/bench/harness/operation.h"

namespace loden::bench {
namespace {

struct alignas(64) CacheLine {
  uint64_t words[8];
};

using Lines = std::span<CacheLine>;

class Buffer {
 public:
  explicit Buffer(int64_t bytes) : lines_((bytes + sizeof(CacheLine) - 1) / sizeof(CacheLine)) {
    constexpr size_t kHugePage = size_t{2} << 20;
    const size_t capacity = (bytes / kHugePage + 1) * kHugePage;
    void* memory = std::aligned_alloc(kHugePage, capacity);
    if (memory == nullptr) throw std::bad_alloc();
    madvise(memory, capacity, MADV_HUGEPAGE);
    memory_.reset(static_cast<CacheLine*>(std::memset(memory, 1, capacity)), std::free);
  }

  Lines Part(int part, int parts) const {
    return {memory_.get() + lines_ * part / parts, memory_.get() + lines_ * (part + 1) / parts};
  }

 private:
  size_t lines_;
  std::shared_ptr<CacheLine> memory_;
};

[[gnu::target_clones("avx512f", "avx2", "default")]] void Read(Lines lines) {
  using Vector [[gnu::vector_size(sizeof(CacheLine))]] = uint64_t;
  Vector seen = {};
#pragma GCC unroll 4
  for (const CacheLine& line : lines) seen |= *reinterpret_cast<const Vector*>(&line);
  benchmark::DoNotOptimize(seen);
}

struct CachedStores {
  static void Copy(Lines from, Lines to) { std::ranges::copy(from, to.begin()); }
  static void Fill(Lines lines) { std::memset(lines.data(), 1, lines.size_bytes()); }
};

// These bypass the caches, which wins once the output no longer fits in them.
struct StreamingStores {
  static void Copy(Lines from, Lines to) {
    Store(to,
          [source = reinterpret_cast<const __m128i*>(from.data())](size_t i) { return source[i]; });
  }
  static void Fill(Lines lines) {
    Store(lines, [](size_t) { return _mm_set1_epi8(1); });
  }

  template <typename Value>
  static void Store(Lines lines, Value value) {
    auto* target = reinterpret_cast<__m128i*>(lines.data());
    const size_t count = lines.size_bytes() / sizeof(__m128i);
#pragma GCC unroll 4
    for (size_t i = 0; i < count; ++i) _mm_stream_si128(target + i, value(i));
    _mm_sfence();
  }
};

// Copies as much as it can, since reads and writes that overlap beat those that take turns.
template <typename Stores>
void Move(Lines input, Lines output) {
  const size_t common = std::min(input.size(), output.size());
  Stores::Copy(input.first(common), output.first(common));
  Read(input.subspan(common));
  Stores::Fill(output.subspan(common));
}

template <typename Stores>
Formulation Stream(const std::string& name, const Buffer& input, const Buffer& output,
                   int threads) {
  const auto stream = [=] {
    if (threads == 1) return Move<Stores>(input.Part(0, 1), output.Part(0, 1));
#pragma omp parallel for num_threads(threads)
    for (int part = 0; part < threads; ++part) {
      Move<Stores>(input.Part(part, threads), output.Part(part, threads));
    }
  };
  return {.name = name + "_on_" + std::to_string(threads),
          .result =
              [=] {
                stream();
                return Result();
              },
          .time = [=](int64_t calls) { return TimeCalls(calls, stream); }};
}

const Operation kStream("stream", [](const Arguments& arguments) {
  const Buffer input(arguments.Integer("read"));
  const Buffer output(arguments.Integer("written"));
  Formulations formulations;
  for (int threads = 1; threads <= arguments.Integer("threads"); ++threads) {
    formulations.push_back(Stream<CachedStores>("cached", input, output, threads));
    formulations.push_back(Stream<StreamingStores>("streaming", input, output, threads));
  }
  return formulations;
});

}  // namespace
}  // namespace loden::bench
