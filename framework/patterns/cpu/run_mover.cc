// Highway includes this file again for each instruction set.
//
// Runs whose bytes lie together, or whose rows are single words, move as vectors. Any others become
// a list of rows for CopyRows. Either way a tiny run costs one store that overshoots it, which the
// next run overwrites.

#include "loden/framework/patterns/cpu/run_mover.h"

#include <algorithm>
#include <cstring>
#include <type_traits>
#include <utility>
#include <vector>

#include "loden/core/arithmetic.h"
#include "loden/core/cpu/isa.h"
#include "loden/framework/patterns/cpu/runs.h"
#include "loden/framework/patterns/cpu/tasks.h"

#define HWY_DISABLED_TARGETS ~(HWY_BASELINE_TARGETS | HWY_AVX2 | HWY_AVX3)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "framework/patterns/cpu/run_mover.cc"
#include <hwy/foreach_target.h>  // NOLINT(misc-header-include-cycle)
// Must follow foreach_target.h.
#include <hwy/cache_control.h>
#include <hwy/highway.h>

// NOLINTBEGIN(performance-no-int-to-ptr): SourceBytes says why.
HWY_BEFORE_NAMESPACE();
namespace loden::cpu::HWY_NAMESPACE {  // NOLINT(readability-identifier-naming)
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using internal::RunLayout;
using Tag = hn::CappedTag<uint8_t, 64>;
using ShortTag = hn::Full128<uint8_t>;  // Its stores seldom cross a cache line.
using Vector = hn::Vec<Tag>;

constexpr int64_t kLine = 64;
constexpr int64_t kPrefetched = 1024;  // How far ahead of a long copy, in bytes.
template <typename D>
constexpr auto kBytes = static_cast<int64_t>(hn::MaxLanes(D()));
constexpr int64_t kVector = kBytes<Tag>;

// A piece is some bytes of the result. At(offset) is the vector that starts there, and Exact writes
// less than a vector. CanOverread() is whether At(0) may be called however short the piece is.

struct Forwards {
  static Forwards Of(uintptr_t from, uintptr_t edge, int64_t /*count*/) {
    return {reinterpret_cast<const uint8_t*>(from), from + kVector <= edge};
  }
  bool CanOverread() const { return has_room; }
  template <typename D = Tag>
  hn::Vec<D> At(int64_t offset) const {
    return hn::LoadU(D(), from + offset);
  }
  void Exact(uint8_t* to, int64_t offset, int64_t bytes) const {
    std::memcpy(to, from + offset, bytes);
  }

  const uint8_t* from;
  bool has_room;
};

template <typename Word>
struct Backwards {
  static Backwards Of(uintptr_t from, uintptr_t edge, int64_t /*count*/) {
    const uintptr_t end = from + sizeof(Word);
    return {reinterpret_cast<const uint8_t*>(end), end >= edge + kVector};
  }
  bool CanOverread() const { return has_room; }
  template <typename D = Tag>
  hn::Vec<D> At(int64_t offset) const {
    const hn::Repartition<Word, D> words;
    const auto bytes = hn::LoadU(D(), end - offset - hn::MaxLanes(D()));
    return hn::BitCast(D(), hn::Reverse(words, hn::BitCast(words, bytes)));
  }
  void Exact(uint8_t* to, int64_t offset, int64_t bytes) const {
    for (int64_t done = 0; done < bytes; done += sizeof(Word))
      std::memcpy(to + done, end - offset - done - sizeof(Word), sizeof(Word));
  }

  const uint8_t* end;
  bool has_room;
};

// Every offset that it is asked for is a multiple of the pattern's period.
struct Pattern {
  static bool CanOverread() { return true; }
  template <typename D = Tag>
  hn::Vec<D> At(int64_t /*offset*/) const {
    return hn::ResizeBitCast(D(), vector);
  }
  void Exact(uint8_t* to, int64_t /*offset*/, int64_t bytes) const {
    alignas(kLine) uint8_t held[kVector];
    hn::Store(vector, Tag(), held);
    std::memcpy(to, held, bytes);
  }

  Vector vector;
};

template <typename Word>
struct Repeated {
  static Pattern Of(uintptr_t from, uintptr_t /*edge*/, int64_t count) {
    static constexpr Word kUnused = 0;
    Word word;
    std::memcpy(&word, count > 0 ? reinterpret_cast<const void*>(from) : &kUnused, sizeof(Word));
    return {hn::BitCast(Tag(), hn::Set(hn::Repartition<Word, Tag>(), word))};
  }
};

// Writes just the bytes [first, last) of a piece, at `to`.
template <typename Piece>
HWY_INLINE void Write(uint8_t* to, const Piece piece, int64_t first, int64_t last) {
  const int64_t bytes = last - first;
  if (bytes < kVector) {
    if (bytes > 0) piece.Exact(to, first, bytes);
    return;
  }
  hn::StoreU(piece.At(first), Tag(), to);
  const auto aligned = static_cast<int64_t>(kVector - reinterpret_cast<uintptr_t>(to) % kVector);
  for (int64_t done = aligned; done < bytes - kVector; done += kVector)
    hn::Store(piece.At(first + done), Tag(), to + done);
  hn::StoreU(piece.At(last - kVector), Tag(), to + bytes - kVector);
}

// Where pieces go, end to end: straight to the result, or else past the cache. Then short pieces
// are first put together in a stage, so that no cache line is written twice.
class Sink {
 public:
  // Apart from the Sink, so that a loop can keep it in registers.
  struct Cursor {
    uint8_t* at;
    uint8_t* limit;
  };

  Cursor Start(std::byte* begin, std::byte* end, bool streaming) {
    out_ = begin;
    staged_ = stage_ + reinterpret_cast<uintptr_t>(begin) % kLine;
    streaming_ = streaming;
    if (streaming) return {staged_, stage_ + kStage};
    return {reinterpret_cast<uint8_t*>(begin), reinterpret_cast<uint8_t*>(end)};
  }

  template <typename D = Tag, typename Piece>
  HWY_INLINE void Put(Cursor& to, const Piece piece, int64_t bytes) {
    const int64_t room = to.limit - to.at;
    if (HWY_LIKELY(bytes <= kBytes<D> && room >= kVector && piece.CanOverread())) {
      hn::StoreU(piece.template At<D>(0), D(), to.at);
    } else if (streaming_ && (bytes >= kLongPiece || bytes + kVector > room)) {
      to.at = Stream(to.at, piece, bytes);
      return;
    } else {
      Write(to.at, piece, 0, bytes);
    }
    to.at += bytes;
  }

  void Finish(Cursor to) {
    if (!streaming_) return;
    StreamBytes(out_, reinterpret_cast<const std::byte*>(staged_), to.at - staged_);
    FinishStreaming();
  }

 private:
  static constexpr int64_t kStage = 2048;
  static constexpr int64_t kLongPiece = 512;

  // Empties the stage, and leaves in it only the piece's last part of a line.
  template <typename Piece>
  HWY_NOINLINE uint8_t* Stream(uint8_t* to, const Piece piece, int64_t bytes) {
    const int64_t head = (stage_ - to) & (kLine - 1);
    Write(to, piece, 0, std::min(head, bytes));
    if (bytes < head) return to + bytes;
    if (const int64_t held = to + head - staged_; held > 0) {
      StreamBytes(out_, reinterpret_cast<const std::byte*>(staged_), held);
      out_ += held;
    }
    staged_ = stage_;
    const int64_t lines = RoundDown(bytes - head, kLine);
    auto* out = reinterpret_cast<uint8_t*>(out_);
    for (int64_t done = 0; done < lines; done += kVector) {
      if constexpr (std::is_same_v<Piece, Forwards>) {
        if (done + kPrefetched < lines) hwy::Prefetch(piece.from + head + done + kPrefetched);
      }
      hn::Stream(piece.At(head + done), Tag(), out + done);
    }
    out_ += lines;
    Write(stage_, piece, head + lines, bytes);
    return stage_ + (bytes - head - lines);
  }

  std::byte* out_;  // Where `staged_` goes. The two lie alike in their cache lines.
  uint8_t* staged_;
  bool streaming_;
  alignas(kLine) uint8_t stage_[kStage];
};

// Hands out the batches that cover some rows, with the first and the last run cut to fit.
class Batches {
 public:
  Batches(int64_t rows, int64_t skipped, int64_t step, NextRuns next)
      : left_(rows), skipped_(skipped), step_(step), next_(next) {}

  bool Next() {
    if (left_ == 0) return false;
    next_(batch);
    if (skipped_ > 0) CutFirst();
    int64_t rows = 0;
    int64_t real = 0;
    int64_t most = 0;
    for (int64_t i = 0; i < batch.size; ++i) {
      rows += batch.length[i];
      real += batch.count[i];
      most = batch.length[i] > most ? batch.length[i] : most;
    }
    has_fill = real < rows;
    longest = most;
    all_single = most == 1 && rows == batch.size;
    if (rows > left_) CutLast(rows - left_);
    left_ -= std::min(rows, left_);
    return true;
  }

  RunBatch batch;
  int64_t longest = 0;
  bool has_fill = false;
  bool all_single = false;

 private:
  void CutFirst() {
    const int64_t real = std::clamp<int64_t>(skipped_ - batch.lead[0], 0, batch.count[0]);
    batch.length[0] -= skipped_;
    batch.lead[0] -= std::min(skipped_, batch.lead[0]);
    batch.count[0] -= real;
    batch.from[0] += real * step_;
    skipped_ = 0;
  }

  void CutLast(int64_t excess) {
    const int64_t i = batch.size - 1;
    batch.length[i] -= excess;
    batch.lead[i] = std::min(batch.lead[i], batch.length[i]);
    batch.count[i] = std::min(batch.count[i], batch.length[i] - batch.lead[i]);
  }

  int64_t left_;
  int64_t skipped_;
  int64_t step_;
  NextRuns next_;
};

// The processor follows a long run by itself, but cannot see the next one coming.
HWY_INLINE void PrefetchAhead(const RunBatch& batch, int64_t run, int64_t row_bytes) {
  constexpr int64_t kAhead = 12;
  if (run + kAhead >= batch.size || batch.count[run + kAhead] == 0) return;
  const uintptr_t from = batch.from[run + kAhead];
  const uintptr_t end = from + std::min(batch.count[run + kAhead] * row_bytes, kPrefetched);
  for (uintptr_t line = RoundDown(from, kLine); line < end; line += kLine)
    hwy::Prefetch(reinterpret_cast<const std::byte*>(line));
}

template <typename Source>
void MoveAsVectors(const RunLayout& layout, Batches& batches, std::byte* begin, std::byte* end) {
  const hn::Repartition<uint64_t, Tag> halves;
  alignas(16) const uint64_t fill_bytes[] = {layout.fill[0], layout.fill[1]};
  const Pattern fill{hn::BitCast(Tag(), hn::LoadDup128(halves, fill_bytes))};
  const int64_t row_bytes = layout.row_bytes;
  const RunBatch& batch = batches.batch;
  Sink sink;
  const bool streaming = BypassesCache(layout.rows * row_bytes);
  Sink::Cursor to = sink.Start(begin, end, streaming);
  const auto prefetch = [&](int64_t i) HWY_ATTR {
    if (std::is_same_v<Source, Forwards> && streaming) PrefetchAhead(batch, i, row_bytes);
  };
  const auto move_real = [&]<typename D>(D /*tag*/, const int64_t size) HWY_ATTR {
    for (int64_t i = 0; i < size; ++i) {
      prefetch(i);
      const int64_t count = batch.count[i];
      const uintptr_t from = count > 0 ? batch.from[i] : batch.edge[i];
      sink.Put<D>(to, Source::Of(from, batch.edge[i], count), count * row_bytes);
    }
  };
  while (batches.Next()) {
    const int64_t size = batch.size;
    if (!batches.has_fill) {
      batches.longest* row_bytes <= kBytes<ShortTag> ? move_real(ShortTag(), size)
                                                     : move_real(Tag(), size);
      continue;
    }
    int64_t unfilled = 0;  // Rows of fill that meet are written as one piece.
    for (int64_t i = 0; i < size; ++i) {
      prefetch(i);
      const int64_t count = batch.count[i];
      if (count > 0) {
        sink.Put(to, fill, (unfilled + batch.lead[i]) * row_bytes);
        sink.Put(to, Source::Of(batch.from[i], batch.edge[i], count), count * row_bytes);
        unfilled = -batch.lead[i] - count;
      }
      unfilled += batch.length[i];
    }
    sink.Put(to, fill, unfilled * row_bytes);
  }
  sink.Finish(to);
}

void MoveAsRows(const RunLayout& layout, Batches& batches, std::byte* to) {
  constexpr int64_t kListed = 256;
  constexpr int64_t kGroup = 8;
  const int64_t bytes = layout.rows * layout.row_bytes;
  const RowCopy mode = ChooseRowCopy(bytes, bytes);
  const RunBatch& batch = batches.batch;
  const std::byte* fill = layout.fill_row;
  std::vector<uint64_t> filled;
  const std::byte* rows[kListed + RunBatch::kCapacity];
  int64_t listed = 0;
  const auto copy_listed = [&] {
    CopyRows(to, rows, listed, layout.row_bytes, mode);
    to += std::exchange(listed, 0) * layout.row_bytes;
  };
  while (batches.Next()) {
    if (batches.has_fill && fill == nullptr) {
      filled.resize(CeilDiv(layout.row_bytes, sizeof(uint64_t)));
      for (size_t i = 0; i < filled.size(); ++i) filled[i] = layout.fill[i % 2];
      fill = reinterpret_cast<const std::byte*>(filled.data());
    }
    const auto row_of = [&, step = layout.step, fill](int64_t run, int64_t position) HWY_ATTR {
      const uint64_t real = position - batch.lead[run];
      const auto* row = reinterpret_cast<const std::byte*>(batch.from[run] + real * step);
      return real < static_cast<uint64_t>(batch.count[run]) ? row : fill;
    };
    const int64_t size = batch.size;
    if (batches.all_single) {
      for (int64_t run = 0; run < size; ++run) rows[listed + run] = row_of(run, 0);
      listed += size;
      if (listed >= kListed) copy_listed();
      continue;
    }
    for (int64_t run = 0; run < size; ++run) {
      const int64_t length = batch.length[run];
      for (int64_t done = 0; done < length; done += kGroup) {
#pragma omp simd
        for (int64_t i = 0; i < kGroup; ++i) rows[listed + i] = row_of(run, done + i);
        listed += std::min(kGroup, length - done);
        if (listed >= kListed) copy_listed();
      }
    }
  }
  copy_listed();
  if (mode == RowCopy::kStreaming) FinishStreaming();
}

template <template <typename> typename Source>
auto ForWordRows(int64_t row_bytes) -> decltype(&MoveAsVectors<Forwards>) {
  switch (row_bytes) {
    case 1:
      return MoveAsVectors<Source<uint8_t>>;
    case 2:
      return MoveAsVectors<Source<uint16_t>>;
    case 4:
      return MoveAsVectors<Source<uint32_t>>;
    case 8:
      return MoveAsVectors<Source<uint64_t>>;
    default:
      return nullptr;
  }
}

void MoveRuns(const RunLayout& layout, int64_t first, int64_t last, int64_t skipped,
              NextRuns next) {
  const int64_t row_bytes = layout.row_bytes;
  const auto as_vectors = layout.step == row_bytes    ? MoveAsVectors<Forwards>
                          : layout.step == -row_bytes ? ForWordRows<Backwards>(row_bytes)
                          : layout.step == 0          ? ForWordRows<Repeated>(row_bytes)
                                                      : nullptr;
  Batches batches(last - first, skipped, layout.step, next);
  std::byte* begin = layout.out + first * row_bytes;
  if (as_vectors == nullptr || layout.fill_row != nullptr)
    return MoveAsRows(layout, batches, begin);
  as_vectors(layout, batches, begin, layout.out + last * row_bytes);
}

}  // namespace
}  // namespace loden::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
// NOLINTEND(performance-no-int-to-ptr)

#if HWY_ONCE
namespace loden::cpu {

void MoveRuns(const internal::RunLayout& layout, int64_t first, int64_t last, int64_t skipped,
              NextRuns next) {
#if HWY_TARGETS & HWY_AVX3
  if (ActiveIsa() == Isa::kAvx512) return N_AVX3::MoveRuns(layout, first, last, skipped, next);
#endif
#if HWY_TARGETS & HWY_AVX2
  if (ActiveIsa() == Isa::kAvx2) return N_AVX2::MoveRuns(layout, first, last, skipped, next);
#endif
  HWY_NAMESPACE::MoveRuns(layout, first, last, skipped, next);
}

void DivideRows(const Context& ctx, const internal::RunLayout& layout, int64_t runs,
                FunctionRef<void(int64_t, int64_t)> task) {
  constexpr int64_t kRunBytes = 48;  // As many as take the time that a run does.
  const int64_t bytes = layout.rows * layout.row_bytes;
  // A task that streams ends by waiting for its stores.
  const int64_t task_bytes = BypassesCache(bytes) ? 1 << 20 : 1 << 17;
  const int64_t tasks = bytes / task_bytes + runs / (task_bytes / kRunBytes);
  if (tasks < kMinTasks || ctx.thread_pool().size() == 1) return task(0, layout.rows);
  const int64_t grain = CeilDiv(layout.rows, tasks);
  RunTasks(ctx, CeilDiv(layout.rows, grain),
           [&](int64_t i) { task(i * grain, std::min(layout.rows, (i + 1) * grain)); });
}

}  // namespace loden::cpu
#endif
