#include "loden/framework/patterns/cpu/tile_walker.h"

#include <array>
#include <cstring>
#include <optional>

#include "loden/framework/patterns/cpu/panel.h"
#include "loden/framework/patterns/cpu/runs.h"
#include "loden/framework/patterns/cpu/sequence_cursor.h"

namespace loden::cpu {
namespace {

using internal::kMaxOperands;
using internal::Plan;
using internal::Role;

constexpr int64_t kLine = 64;

// Buffers on the stack, for as long as they fit there.
class Buffers {
 public:
  explicit Buffers(const Context& ctx) : ctx_(ctx) {}

  std::byte* Take(int64_t bytes) {
    // The processor confuses addresses that are whole pages apart.
    constexpr int64_t kStagger = 7 * kLine;
    bytes = RoundUp(bytes, kLine) + (bytes >= 4096 ? kStagger : 0);
    if (bytes <= kStackBytes - used_) return stack_ + std::exchange(used_, used_ + bytes);
    const int64_t skipped = kStagger * (std::ssize(blocks_) + 1);
    const Storage& block = blocks_.emplace_back(bytes + skipped, ctx_.allocator(), ctx_.stream());
    return static_cast<std::byte*>(block.Write(ctx_.stream())) + skipped;
  }

 private:
  static constexpr int64_t kStackBytes = 32 << 10;

  const Context& ctx_;
  std::vector<Storage> blocks_;
  int64_t used_ = 0;
  alignas(kLine) std::byte stack_[kStackBytes];
};

class Walker {
 public:
  Walker(const Context& ctx, const Plan& plan, const Tiling& tiling, int64_t group, int64_t first)
      : plan_(plan), tiling_(tiling), group_(group), buffers_(ctx) {
    for (int axis = plan.rank - 1; first > 0; --axis) {
      const int64_t side = tiling.Side(plan, axis);
      const int64_t across = std::max<int64_t>(CeilDiv(plan.extents[axis], side), 1);
      index_[axis] = first % across * side;
      first /= across;
    }
    // Rows a power of two apart would fight over a few sets of the cache.
    pitch_ = tiling.across_rows ? tiling.rows + (tiling.rows % 64 == 0 ? 16 : 0)
                                : tiling.columns + (tiling.transposed ? 16 : 0);
    int64_t converted_size = 0;
    for (int i = 0; i < plan.operand_count; ++i) {
      const Plan::Operand& operand = plan.operands[i];
      Port& port = ports_[i];
      port = {SizeOf(operand.dtype), tiling.IsStreamed(plan, operand), nullptr, {}};
      if (tiling.IsDirect(plan, operand)) continue;
      const int64_t bytes = BufferElements(operand.role) * SizeOf(operand.seen_as);
      port.buffer = buffers_.Take(bytes);
      // Lanes past the last row must hold numbers that are valid and quick to compute with.
      const bool has_spare_lanes =
          tiling.across_rows && !operand.written &&
          plan.extents[plan.row_axis()] - index_[plan.row_axis()] < tiling.rows;
      if (operand.role == Role::kSums || has_spare_lanes) std::memset(port.buffer, 0, bytes);
      if (operand.dtype != operand.seen_as)
        converted_size = std::max({converted_size, port.size, SizeOf(operand.seen_as)});
    }
    if (plan.segments.offsets != nullptr) {
      sequences_.emplace(plan.segments, buffers_.Take(SequenceCursor::ScratchBytes(tiling.rows)));
      converted_size = sizeof(Complex128);
    }
    // A conversion can take two steps, but for a whole row that has runs, it takes one.
    const bool one_step = tiling.rows == 1 &&
                          std::ranges::all_of(plan.used(),
                                              [&](const auto& operand) {
                                                return operand.role != Role::kElements ||
                                                       operand.strides[plan.column_axis()] == 1;
                                              }) &&
                          !tiling.streams && !sequences_;
    scratch_ = buffers_.Take(one_step ? 0 : 2 * tiling.rows * tiling.columns * converted_size);
  }

  void Walk(const TileLoop* loop, int64_t count) {
    for (; count > 0; --count, Advance()) {
      rows_ = std::min(tiling_.rows, plan_.extents[plan_.row_axis()] - index_[plan_.row_axis()]);
      columns_ = std::min(tiling_.columns, plan_.width() - index_[plan_.column_axis()]);
      if (sequences_) sequences_->Seek(index_[plan_.row_axis()], rows_);
      loop == nullptr ? CopyTile() : RunTile(*loop);
      unsummed_rows_ += rows_;
      if (unsummed_rows_ >= kRowsPerSum || count == 1) MoveSums();
    }
    for (int i = 0; tiling_.streams && i < plan_.operand_count; ++i) streamers_[i].Finish();
  }

 private:
  struct Port {
    int64_t size;
    bool streamed;
    std::byte* buffer;  // Null if the loop works on the operand itself.
    Panel held;         // What the buffer was last filled from.
  };

  int64_t BufferElements(Role role) const {
    if (role == Role::kPerRow) return tiling_.rows;
    if (tiling_.across_rows) return tiling_.columns * (role == Role::kScratch ? kMaxLanes : pitch_);
    return role == Role::kScratch || role == Role::kSums ? pitch_ : tiling_.rows * pitch_;
  }

  void Advance() {
    for (int axis = plan_.rank - 1; axis >= 0; index_[axis--] = 0) {
      index_[axis] += tiling_.Side(plan_, axis);
      if (index_[axis] < plan_.extents[axis]) return;
    }
  }

  // An operand's part of the tile. For one that is per sequence, the first sequence's.
  Panel PanelOf(int i) const {
    const Plan::Operand& operand = plan_.operands[i];
    const int64_t row_stride = operand.strides[plan_.row_axis()];
    int64_t offset = 0;
    for (int axis = 0; axis < plan_.rank; ++axis) offset += index_[axis] * operand.strides[axis];
    if (operand.role == Role::kPerSequence)
      offset += (sequences_->first() - index_[plan_.row_axis()]) * row_stride;
    const Panel panel{static_cast<std::byte*>(operand.data) + offset * ports_[i].size,
                      operand.dtype,
                      rows_,
                      operand.role == Role::kPerRow ? 1 : columns_,
                      row_stride,
                      operand.strides[plan_.column_axis()]};
    return tiling_.across_rows ? panel.Transposed() : panel;
  }

  Panel BufferOf(int i) const {
    const bool per_row = plan_.operands[i].role == Role::kPerRow;
    if (tiling_.across_rows)
      return {
          ports_[i].buffer, plan_.operands[i].seen_as, per_row ? 1 : columns_, rows_, pitch_, 1};
    return {ports_[i].buffer,       plan_.operands[i].seen_as, rows_,
            per_row ? 1 : columns_, per_row ? 1 : pitch_,      1};
  }

  // The stores between tiles put the processor off its own prefetching.
  void Prefetch(const Panel& panel, int64_t size) const {
    constexpr int64_t kAhead = 4096;
    const int64_t step = panel.columns == 1 ? 1 : panel.column_stride;
    const int64_t bytes = panel.rows * panel.columns * step * size;
    const bool in_order = panel.rows == 1 || panel.row_stride == panel.columns * step;
    if (!tiling_.streams || !in_order || step * size > kLine || bytes > 2 * kAhead) return;
    for (int64_t line = 0; line < bytes; line += kLine)
      __builtin_prefetch(panel.data + std::max(kAhead, bytes) + line);
  }

  // An input's part of the tile, as the loop sees it.
  Panel Fetch(int i) {
    Port& port = ports_[i];
    const Role role = plan_.operands[i].role;
    Panel buffer = BufferOf(i);
    if (role == Role::kPosition) {
      MovePanel(buffer, sequences_->Positions(columns_), scratch_);
      return buffer;
    }
    Panel source = PanelOf(i);
    if (role == Role::kElements) Prefetch(source, port.size);
    if (port.buffer == nullptr) return source;
    if (role == Role::kPerSequence && sequences_->is_one_sequence()) {
      source.row_stride = 0;
    } else if (role == Role::kPerSequence) {
      port.held = {};
      sequences_->Expand(buffer, source, scratch_);
      return buffer;
    }
    if (source.row_stride == 0 && !tiling_.packs_rows) {
      source.rows = buffer.rows = 1;
      buffer.row_stride = 0;
    }
    // A broadcast input often has the same part in every tile.
    if (source != std::exchange(port.held, source)) MovePanel(buffer, source, scratch_);
    return buffer;
  }

  void Deliver(int i, const Panel& target, Panel results) {
    if (!ports_[i].streamed) return MovePanel(target, results, scratch_);
    if (results.dtype != target.dtype) {
      const Panel converted = results.In(scratch_, target.dtype, results.columns);
      MovePanel(converted, results, scratch_ + results.rows * results.columns * ports_[i].size);
      results = converted;
    }
    streamers_[i].Write(target, results);
  }

  void CopyTile() {
    const Panel target = PanelOf(0);
    if (ports_[0].buffer == nullptr) return MovePanel(target, PanelOf(1), scratch_);
    Panel source = Fetch(1);
    source.rows = rows_;
    Deliver(0, target, source);
  }

  void RunTile(const TileLoop& loop) {
    Tile tile;
    bool dense = !tiling_.whole_rows;
    for (int i = 0; i < plan_.operand_count; ++i) {
      const Role role = plan_.operands[i].role;
      if (role == Role::kScratch || role == Role::kSums) {
        tile.Set(i, ports_[i].buffer, 0);
        continue;
      }
      const Panel seen = !plan_.operands[i].written    ? Fetch(i)
                         : ports_[i].buffer == nullptr ? PanelOf(i)
                                                       : BufferOf(i);
      tile.Set(i, seen.data, seen.row_stride);
      dense &= seen.row_stride == columns_;
    }
    tile.rows = dense ? 1 : rows_;
    tile.columns = dense ? rows_ * columns_ : columns_;
    loop(tile);
    for (int i = 0; i < plan_.operand_count; ++i) {
      const Plan::Operand& operand = plan_.operands[i];
      if (operand.written && ports_[i].buffer != nullptr &&
          (operand.role == Role::kElements || operand.role == Role::kPerRow)) {
        Deliver(i, PanelOf(i), BufferOf(i));
      }
    }
  }

  void MoveSums() {
    unsummed_rows_ = 0;
    for (int i = 0; tiling_.whole_rows && i < plan_.operand_count; ++i) {
      const Plan::Operand& operand = plan_.operands[i];
      if (operand.role != Role::kSums) continue;
      AddAndClear(static_cast<double*>(operand.data) + group_ * plan_.width(), ports_[i].buffer,
                  operand.seen_as, plan_.width());
    }
  }

  const Plan& plan_;
  const Tiling& tiling_;
  int64_t group_;
  int64_t pitch_;
  int64_t rows_ = 0;
  int64_t columns_ = 0;
  int64_t unsummed_rows_ = 0;
  std::array<int64_t, kMaxRank> index_ = {};  // Of the tile's first element.
  std::optional<SequenceCursor> sequences_;
  std::byte* scratch_;
  Port ports_[kMaxOperands];
  PanelStreamer streamers_[kMaxOperands];
  Buffers buffers_;
};

}  // namespace

void WalkTiles(const Context& ctx, const Plan& plan, const Tiling& tiling, const TileLoop* loop,
               int64_t group, int64_t first, int64_t last) {
  if (first < last) Walker(ctx, plan, tiling, group, first).Walk(loop, last - first);
}

}  // namespace loden::cpu
