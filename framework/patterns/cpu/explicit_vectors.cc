// Highway includes this file again for each instruction set.

#include "loden/framework/patterns/cpu/explicit_vectors.h"

#include <algorithm>
#include <cstring>

#include "loden/core/arithmetic.h"
#include "loden/core/cpu/isa.h"

#define HWY_DISABLED_TARGETS ~(HWY_BASELINE_TARGETS | HWY_AVX2 | HWY_AVX3)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "framework/patterns/cpu/explicit_vectors.cc"
#include <hwy/foreach_target.h>  // NOLINT(misc-header-include-cycle)
// Must follow foreach_target.h.
#include <hwy/cache_control.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace loden::cpu::HWY_NAMESPACE {  // NOLINT(readability-identifier-naming)
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr int64_t kLine = 64;
// Without F16C, Highway's conversions lose infinities and NaN.
constexpr bool kHasFloat16 = HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3;

int64_t WidenFloat16(float* to, const uint16_t* from, int64_t count) {
  const hn::ScalableTag<float> wide;
  const hn::Rebind<hwy::float16_t, decltype(wide)> narrow;
  const hn::RebindToUnsigned<decltype(narrow)> bits;
  const auto lanes = static_cast<int64_t>(hn::Lanes(wide));
  int64_t done = 0;
  for (; kHasFloat16 && done + lanes <= count; done += lanes) {
    hn::StoreU(hn::PromoteTo(wide, hn::BitCast(narrow, hn::LoadU(bits, from + done))), wide,
               to + done);
  }
  return done;
}

int64_t NarrowFloat16(uint16_t* to, const float* from, int64_t count) {
  const hn::ScalableTag<float> wide;
  const hn::Rebind<hwy::float16_t, decltype(wide)> narrow;
  const hn::RebindToUnsigned<decltype(narrow)> bits;
  const auto lanes = static_cast<int64_t>(hn::Lanes(wide));
  int64_t done = 0;
  for (; kHasFloat16 && done + lanes <= count; done += lanes) {
    hn::StoreU(hn::BitCast(bits, hn::DemoteTo(narrow, hn::LoadU(wide, from + done))), bits,
               to + done);
  }
  return done;
}

template <int kBytes, bool kStreaming = false>
HWY_INLINE void CopyBlock(std::byte* to, const std::byte* from) {
  const hn::CappedTag<uint8_t, kBytes> tag;
  for (size_t i = 0; i < kBytes; i += hn::Lanes(tag)) {
    const auto vector = hn::LoadU(tag, reinterpret_cast<const uint8_t*>(from) + i);
    if constexpr (kStreaming) {
      hn::Stream(vector, tag, reinterpret_cast<uint8_t*>(to) + i);
    } else {
      hn::StoreU(vector, tag, reinterpret_cast<uint8_t*>(to) + i);
    }
  }
}

// Only whole cache lines are streamed.
HWY_INLINE void StreamBytes(std::byte* to, const std::byte* from, int64_t bytes) {
  int64_t done = std::min<int64_t>(bytes, AlignUp(to, kLine) - to);
  if (done > 0) std::memcpy(to, from, done);
  for (; done + kLine <= bytes; done += kLine) CopyBlock<kLine, true>(to + done, from + done);
  if (done < bytes) std::memcpy(to + done, from + done, bytes - done);
}

// Rows lie anywhere, so the processor cannot see them coming. It follows a long one by itself.
HWY_INLINE void PrefetchAhead(const std::byte* const* row, const std::byte* const* end,
                              int64_t row_bytes) {
  constexpr int64_t kAhead = 12;
  if (end - row <= kAhead) return;
  const int64_t bytes = std::min<int64_t>(row_bytes, 1024);
  for (int64_t line = 0; line < bytes; line += kLine) hwy::Prefetch(row[kAhead] + line);
  hwy::Prefetch(row[kAhead] + bytes - 1);
}

// In blocks of the largest size that fits, the last of which may overlap the one before.
// It prefetches the rows before `known`.
template <int kBlock = kLine>
void CopyRowsCached(std::byte* to, const std::byte* const* rows, int64_t count, int64_t row_bytes,
                    const std::byte* const* known) {
  if constexpr (kBlock > 1) {
    if (row_bytes < kBlock) return CopyRowsCached<kBlock / 2>(to, rows, count, row_bytes, known);
  }
  const int64_t last = row_bytes - kBlock;
  if (last <= kBlock) {
    for (int64_t i = 0; i < count; ++i, to += row_bytes) {
      const std::byte* row = rows[i];
      if (last > 0) CopyBlock<kBlock>(to, row);
      CopyBlock<kBlock>(to + last, row + last);
    }
  } else if constexpr (kBlock == kLine) {
    for (int64_t i = 0; i < count; ++i, to += row_bytes) {
      const std::byte* row = rows[i];
      PrefetchAhead(rows + i, known, row_bytes);
      // All but the first and last stores fill whole cache lines.
      CopyBlock<kBlock>(to, row);
      for (int64_t done = AlignUp(to + 1, kLine) - to; done < last; done += kBlock)
        CopyBlock<kBlock>(to + done, row + done);
      CopyBlock<kBlock>(to + last, row + last);
    }
  }
}

void CopyRows(std::byte* to, const std::byte* const* rows, int64_t count, int64_t row_bytes,
              RowCopy mode) {
  const std::byte* const* known = mode == RowCopy::kPlain ? rows : rows + count;
  if (mode != RowCopy::kStreaming) return CopyRowsCached(to, rows, count, row_bytes, known);
  constexpr int64_t kStage = 4096;
  if (row_bytes > kStage / 2 || (row_bytes % kLine == 0 && AlignUp(to, kLine) == to)) {
    for (int64_t i = 0; i < count; ++i) {
      PrefetchAhead(rows + i, known, row_bytes);
      StreamBytes(to + i * row_bytes, rows[i], row_bytes);
    }
    return;
  }
  // Rows that end inside cache lines are first put together, so that no line is written twice.
  alignas(kLine) std::byte stage[kStage + 2 * kLine];
  int64_t held = 0;
  for (int64_t first = 0, batch = kStage / row_bytes; first < count; first += batch) {
    batch = std::min(batch, count - first);
    CopyRowsCached(stage + held, rows + first, batch, row_bytes, known);
    const int64_t bytes = held + batch * row_bytes;
    held = first + batch == count
               ? 0
               : static_cast<int64_t>(reinterpret_cast<uintptr_t>(to + bytes) % kLine);
    StreamBytes(to, stage, bytes - held);
    to += bytes - held;
    CopyBlock<kLine>(stage, stage + bytes - held);
  }
}

void StreamRun(std::byte* to, const std::byte* from, int64_t bytes) {
  StreamBytes(to, from, bytes);
}

void FinishStreaming() { hwy::FlushStream(); }

constexpr ExplicitVectors kLoops{WidenFloat16, NarrowFloat16, StreamRun, FinishStreaming, CopyRows};

}  // namespace
}  // namespace loden::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace loden::cpu {

const ExplicitVectors& ExplicitVectors::Best() {
#if HWY_TARGETS & HWY_AVX3
  if (ActiveIsa() == Isa::kAvx512) return N_AVX3::kLoops;
#endif
#if HWY_TARGETS & HWY_AVX2
  if (ActiveIsa() == Isa::kAvx2) return N_AVX2::kLoops;
#endif
  return HWY_NAMESPACE::kLoops;
}

}  // namespace loden::cpu
#endif
