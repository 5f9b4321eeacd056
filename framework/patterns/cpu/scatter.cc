#include "loden/framework/patterns/cpu/scatter.h"

#include <bit>
#include <vector>

#include "loden/framework/creation.h"
#include "loden/framework/patterns/cpu/runs.h"

namespace loden::cpu {
namespace {

uint64_t Scramble(int64_t id) { return static_cast<uint64_t>(id) * 0x9e3779b97f4a7c15; }

// Totals for the indices that come so often that a running float32 would lose their digits. Each
// gathers a short sum at a time, which then moves to float64.
class FrequentRows {
 public:
  explicit FrequentRows(int64_t width) : width_(width), lines_(CeilDiv<int64_t>(width, 16)) {}

  // The row to add one more to.
  float* Of(int64_t id) {
    if (last_ == nullptr || last_->id != id) Find(id);
    if (++last_->terms > kShortSum) Settle(*last_);
    return recent_[last_->row * lines_].values;
  }

  template <typename T>
  void AddTo(T* target, T scale) {
    for (Slot& slot : slots_) {
      if (slot.id < 0) continue;
      Settle(slot);
      for (int64_t j = 0; j < width_; ++j) {
        T& element = target[slot.id * width_ + j];
        element = static_cast<T>(element + scale * totals_[slot.row * width_ + j]);
      }
    }
  }

 private:
  struct Slot {
    int64_t id = -1;
    int64_t row = 0;
    int64_t terms = 0;
  };

  // A vector that crosses lines is slow to read back.
  struct alignas(64) Line {
    float values[16];
  };

  Slot& SlotFor(int64_t id) {
    const size_t mask = slots_.size() - 1;
    size_t at = Scramble(id) >> 32 & mask;
    while (slots_[at].id >= 0 && slots_[at].id != id) at = (at + 1) & mask;
    return slots_[at];
  }

  [[gnu::noinline]] void Find(int64_t id) {
    if (4 * used_ >= std::ssize(slots_)) {
      for (const Slot& slot :
           std::exchange(slots_, std::vector<Slot>(std::max<size_t>(16, 2 * slots_.size())))) {
        if (slot.id >= 0) SlotFor(slot.id) = slot;
      }
    }
    last_ = &SlotFor(id);
    if (last_->id >= 0) return;
    *last_ = {id, used_++};
    recent_.resize(used_ * lines_);
    totals_.resize(used_ * width_);
  }

  [[gnu::noinline]] void Settle(Slot& slot) {
    AddAndClear(&totals_[slot.row * width_], &recent_[slot.row * lines_], DataType::kFloat32,
                width_);
    slot.terms = 1;
  }

  int64_t width_;
  int64_t lines_;
  int64_t used_ = 0;
  Slot* last_ = nullptr;
  std::vector<Slot> slots_;
  std::vector<Line> recent_;
  std::vector<double> totals_;
};

template <typename T>
struct Adder {
  // Indices share counters where there are many more rows than additions.
  uint64_t CounterOf(int64_t id) const { return shift == 0 ? id : Scramble(id) >> shift; }

  // kWidth is the width, or else 0.
  template <int kWidth>
  void Add(int64_t row, FrequentRows& frequent) const {
    const int64_t width = kWidth > 0 ? kWidth : rows.width;
    const int64_t id = ids[row];
    const T* from = rows.data + row * width;
    if constexpr (std::is_floating_point_v<T>) {
      uint16_t& count = counts[CounterOf(id)];
      if (count == kShortSum) {
        float* totals = frequent.Of(id);
        LODEN_INDEPENDENT_ITERATIONS
        for (int64_t j = 0; j < width; ++j) totals[j] += from[j];
        return;
      }
      ++count;
    }
    T* to = target + id * width;
    LODEN_INDEPENDENT_ITERATIONS
    for (int64_t j = 0; j < width; ++j) to[j] = Plus()(to[j], Times()(scale, from[j]));
  }

  const int64_t* ids;
  RowReader<T> rows;
  T scale;
  T* target;
  uint16_t* counts;
  int shift;
};

// A masked store holds up the next addition to its row, so the narrowest rows have loops of their
// own.
template <int kWidth = 8, typename T>
void AddAll(const Adder<T> adder, FrequentRows& frequent) {
  if constexpr (kWidth > 0) {
    if (adder.rows.width != kWidth) return AddAll<kWidth - 1>(adder, frequent);
  }
  for (int64_t row = 0; row < adder.rows.count; ++row) adder.template Add<kWidth>(row, frequent);
}

// Adds the rows whose counter is in [first, first + count).
template <typename T>
void AddShare(const Adder<T> adder, uint64_t first, uint64_t count, FrequentRows& frequent) {
  constexpr int64_t kBatch = 1024;
  constexpr int64_t kAhead = 8;
  const int64_t width = adder.rows.width;
  for (int64_t start = 0; start < adder.rows.count; start += kBatch) {
    int64_t mine[kBatch];
    int64_t found = 0;
    for (int64_t row = start; row < std::min(start + kBatch, adder.rows.count); ++row) {
      mine[found] = row;
      found += adder.CounterOf(adder.ids[row]) - first < count ? 1 : 0;
    }
    for (int64_t i = 0; i < found; ++i) {
      if (i + kAhead < found)
        PrefetchRow(adder.target + adder.ids[mine[i + kAhead]] * width, width);
      adder.template Add<0>(mine[i], frequent);
    }
  }
}

}  // namespace

// Each thread has its own counters, and so its own rows of the target.
template <typename T>
void AddRowsInOrder(const Context& ctx, const int64_t* ids, int64_t limit, const RowReader<T>& rows,
                    T scale, T* target) {
  if (rows.count == 0 || rows.width == 0) return;
  const int bits = std::bit_width<uint64_t>(rows.count);
  const bool shared = limit > 8 * rows.count;
  const int64_t counters = shared ? int64_t{1} << bits : limit;
  const DenseTensor counts = Zeros(ctx, {counters}, DataType::kUInt16);
  const Adder<T> adder{
      ids, rows, scale, target, counts.Write<uint16_t>(ctx), shared ? 64 - bits : 0};
  const bool simple = rows.width <= 32 || IsSmall(rows.count, rows.width);
  const int64_t parts = simple ? 1 : std::min<int64_t>(rows.width / 16, ctx.thread_pool().size());
  const int64_t share = CeilDiv(counters, parts);
  RunTasks(ctx, parts, [&](int64_t part) {
    FrequentRows frequent(rows.width);
    RunVectorized([&](auto /*bytes*/) {
      simple ? AddAll(adder, frequent) : AddShare(adder, part * share, share, frequent);
    });
    frequent.AddTo(target, scale);
  });
}

template void AddRowsInOrder(const Context&, const int64_t*, int64_t, const RowReader<float>&,
                             float, float*);
template void AddRowsInOrder(const Context&, const int64_t*, int64_t, const RowReader<int32_t>&,
                             int32_t, int32_t*);
template void AddRowsInOrder(const Context&, const int64_t*, int64_t, const RowReader<int64_t>&,
                             int64_t, int64_t*);

}  // namespace loden::cpu
