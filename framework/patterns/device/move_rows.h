#pragma once

// Fills a contiguous result with rows from elsewhere. A thread writes 16 bytes, and reads them in
// the widest words that the rows' sizes and addresses allow.

#include <cstddef>
#include <cstdint>

#include "loden/framework/patterns/device/divider.h"
#include "loden/framework/patterns/device/pack.h"
#include "loden/framework/patterns/device/threads.h"

namespace loden::device {

struct MovedRows {
  std::byte* out;
  int64_t rows;
  int64_t row_bytes;
  // A power of two, up to 16, of which every row's size and address is a multiple.
  int64_t word_bytes;
  WidestWord fill;  // Repeated in a row that has no source.
};

// `locate(row, cursor)` gives the bytes of a row of the result, or null.
template <typename Locate>
struct MoveThread {
  using Cursor = typename Locate::Cursor;
  static constexpr int kBytes = sizeof(WidestWord);

  LODEN_HOST_DEVICE void operator()(int64_t i, Cursor& cursor) const {
    const auto word_bytes = static_cast<int>(moved.word_bytes);
    auto [row, offset] = row_words.Split(i * pack_words);
    offset *= word_bytes;
    std::byte* to = moved.out + i * kBytes;
    const std::byte* from = locate(row, cursor);
    if (word_bytes == kBytes)
      return Put(to, from == nullptr ? moved.fill : Get<WidestWord>(from + offset));

    const int64_t left = moved.rows * moved.row_bytes - i * kBytes;
    const int bytes = left < kBytes ? static_cast<int>(left) : kBytes;
    WidestWord pack{0, 0};
    for (int done = 0; done < bytes; done += word_bytes, offset += word_bytes) {
      if (offset == moved.row_bytes) {
        from = locate(++row, cursor);
        offset = 0;
      }
      const uint64_t word = (from == nullptr ? FillAt(offset) : WordAt(from + offset))
                            << (done & 7) * 8;
      pack.low |= done < 8 ? word : 0;
      pack.high |= done < 8 ? 0 : word;
    }
    if (bytes == kBytes && reinterpret_cast<uintptr_t>(to) % kBytes == 0) return Put(to, pack);
    for (int done = 0; done < bytes; ++done)
      to[done] = static_cast<std::byte>((done < 8 ? pack.low : pack.high) >> (done & 7) * 8);
  }

  LODEN_HOST_DEVICE uint64_t WordAt(const std::byte* from) const {
    if (moved.word_bytes == 4) return Get<uint32_t>(from);
    if (moved.word_bytes == 2) return Get<uint16_t>(from);
    return moved.word_bytes == 8 ? Get<uint64_t>(from) : Get<uint8_t>(from);
  }

  LODEN_HOST_DEVICE uint64_t FillAt(int64_t offset) const {
    const uint64_t half = (offset & 8) == 0 ? moved.fill.low : moved.fill.high;
    return half >> (offset & 7) * 8 & ~uint64_t{0} >> (64 - 8 * moved.word_bytes);
  }

  template <typename Word>
  LODEN_HOST_DEVICE static Word Get(const std::byte* from) {
    return Pack<Word, 1>::LoadAligned(reinterpret_cast<const Word*>(from)).at[0];
  }
  LODEN_HOST_DEVICE static void Put(std::byte* to, WidestWord word) {
    Pack<WidestWord, 1>{word}.StoreAligned(reinterpret_cast<WidestWord*>(to));
  }

  MovedRows moved;
  Divider row_words;
  int64_t pack_words;
  Locate locate;
};

inline namespace LODEN_BUILD_KIND {

template <typename Locate>
void MoveRows(const Launch& launch, const MovedRows& moved, const Locate& locate) {
  using Thread = MoveThread<Locate>;
  RunWalks(launch, CeilDiv<int64_t>(moved.rows * moved.row_bytes, Thread::kBytes),
           Thread{moved, Divider(moved.row_bytes / moved.word_bytes),
                  Thread::kBytes / moved.word_bytes, locate});
}

}  // namespace LODEN_BUILD_KIND
}  // namespace loden::device
