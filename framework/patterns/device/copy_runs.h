#pragma once

// A thread moves one word, of up to 16 bytes, and finds its run by itself.

#include <cstdint>
#include <cstring>

#include "loden/framework/patterns/device/threads.h"
#include "loden/framework/patterns/run_plan.h"

namespace loden::device {

// A row of the result, as part of its run.
struct RowInRun {
  RowRun run;
  int64_t position;
};

template <typename Describe>
struct RunPerSegment {
  LODEN_HOST_DEVICE RowInRun operator()(int64_t row) const {
    const int64_t run = runs.Holding(row);
    return {describe(run), row - runs.begin(run)};
  }

  Segments runs;
  Describe describe;
};

template <typename Describe>
struct RunPerEntry {
  LODEN_HOST_DEVICE RowInRun operator()(int64_t row) const {
    const int64_t entry = runs.first + row / runs.length;
    const int64_t segment = runs.segments.Holding(entry);
    return {describe(segment, entry - runs.segments.begin(segment)), row % runs.length};
  }

  EntryRuns runs;
  Describe describe;
};

template <typename Locate>
struct RunWordThread {
  struct alignas(16) WidestWord {
    uint64_t low;
    uint64_t high;
  };

  LODEN_HOST_DEVICE void operator()(int64_t i) const {
    const int64_t offset = i % row_words * layout.word_bytes;
    const RowInRun row = locate(i / row_words);
    const RowRun run = internal::RunLayout::Fit(row.run, row.position + 1);
    const int64_t real = row.position - run.lead;
    const std::byte* from = layout.fill_row == nullptr ? nullptr : layout.fill_row + offset;
    if (0 <= real && real < run.count) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      from =
          reinterpret_cast<const std::byte*>(layout.AddressOf(run) + real * layout.step + offset);
    }
    std::byte* to = layout.out + i * layout.word_bytes;
    const uint64_t fill = (offset % 16 < 8 ? layout.fill[0] : layout.fill[1]) >> (offset % 8 * 8);
    switch (layout.word_bytes) {
      case 1:
        return Move(to, from, static_cast<uint8_t>(fill));
      case 2:
        return Move(to, from, static_cast<uint16_t>(fill));
      case 4:
        return Move(to, from, static_cast<uint32_t>(fill));
      case 8:
        return Move(to, from, fill);
      default:
        return Move(to, from, WidestWord{layout.fill[0], layout.fill[1]});
    }
  }

  // Writes `word` if there is nothing to read.
  template <typename Word>
  LODEN_HOST_DEVICE static void Move(std::byte* to, const std::byte* from, Word word) {
#ifdef __CUDA_ARCH__
    *reinterpret_cast<Word*>(to) = from == nullptr ? word : *reinterpret_cast<const Word*>(from);
#else
    if (from != nullptr) std::memcpy(&word, from, sizeof(Word));
    std::memcpy(to, &word, sizeof(Word));
#endif
  }

  internal::RunLayout layout;
  int64_t row_words;
  Locate locate;
};

inline namespace LODEN_BUILD_KIND {

template <typename Locate>
void CopyRuns(const Launch& launch, const internal::RunLayout& layout, const Locate& locate) {
  const int64_t row_words = layout.row_bytes / layout.word_bytes;
  RunThreads(launch, layout.rows * row_words, RunWordThread<Locate>{layout, row_words, locate});
}

}  // namespace LODEN_BUILD_KIND
}  // namespace loden::device
