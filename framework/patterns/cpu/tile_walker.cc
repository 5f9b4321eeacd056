#include "loden/framework/patterns/cpu/tile_walker.h"

#include <algorithm>
#include <array>

#include "loden/framework/patterns/cpu/runs.h"

namespace loden::cpu {
namespace {

using internal::kMaxMapOperands;
using internal::MapPlan;
using Operand = MapPlan::Operand;

constexpr int64_t kTile = 512;
constexpr int64_t kStreamingTile = 256;
constexpr int64_t kPrefetchBytes = 4096;
// A tile runs on across rows that are shorter than this.
constexpr int64_t kShortRow = 64;

struct alignas(64) Buffer {
  std::byte bytes[kTile * sizeof(Complex128)];
};

// An element's index along each of a plan's axes.
class Cursor {
 public:
  Cursor(const MapPlan& plan, int64_t element) : plan_(plan), inner_(plan.rank - 1) {
    Advance(element);
  }

  int64_t left_in_row() const { return plan_.extents[inner_] - index_[inner_]; }

  std::byte* In(const Operand& operand) const {
    int64_t offset = 0;
    for (int axis = 0; axis <= inner_; ++axis) offset += index_[axis] * operand.strides[axis];
    return static_cast<std::byte*>(operand.data) + offset * SizeOf(operand.dtype);
  }

  void Advance(int64_t count) {
    index_[inner_] += count;
    for (int axis = inner_; axis > 0 && index_[axis] >= plan_.extents[axis]; --axis) {
      const int64_t carry =
          index_[axis] == plan_.extents[axis] ? 1 : index_[axis] / plan_.extents[axis];
      index_[axis] -= carry * plan_.extents[axis];
      index_[axis - 1] += carry;
    }
  }

 private:
  const MapPlan& plan_;
  int inner_;
  std::array<int64_t, kMaxRank> index_ = {};
};

bool IsDense(const MapPlan& plan, const Operand& operand) {
  int64_t expected = 1;
  for (int axis = plan.rank - 1; axis >= 0; expected *= plan.extents[axis--]) {
    if (operand.strides[axis] != expected) return false;
  }
  return true;
}

class TileWalker {
 public:
  using Run = FunctionRef<void(int64_t, void* const*)>;

  TileWalker(const MapPlan& plan, const TileWork& work)
      : plan_(plan),
        out_type_(work.out_type),
        in_type_(work.in_type),
        run_(work.run),
        spans_rows_(plan.rank > 1 && plan.extents[plan.rank - 1] < kShortRow) {
    for (int i = 0; i < plan.operand_count; ++i) {
      const Operand& operand = plan.operands[i];
      contiguous_[i] = spans_rows_ ? IsDense(plan, operand) : InnerStride(operand) == 1;
      buffered_ |= !contiguous_[i] || operand.dtype != (i == 0 ? out_type_ : in_type_);
    }
    streams_ = contiguous_[0] && work.bypasses_cache;
    buffered_ |= streams_;
  }

  void Walk(int64_t first, int64_t last) const {
    std::array<Buffer, kMaxMapOperands> buffers;
    Buffer scratch;
    std::array<void*, kMaxMapOperands> tiles{};
    for (Cursor at(plan_, first); first < last;) {
      int64_t count =
          buffered_ ? std::min(last - first, streams_ ? kStreamingTile : kTile) : last - first;
      if (!spans_rows_) count = std::min(count, at.left_in_row());
      for (int i = 1; i < plan_.operand_count; ++i)
        tiles[i] = Fetch(i, at, count, buffers[i], scratch);
      const bool direct = contiguous_[0] && !streams_ && plan_.operands[0].dtype == out_type_;
      tiles[0] = direct ? at.In(plan_.operands[0]) : buffers[0].bytes;
      run_(count, tiles.data());
      if (!direct) Deliver(at, count, buffers[0], scratch);
      at.Advance(count);
      first += count;
    }
    if (streams_) FinishStreaming();
  }

 private:
  int64_t InnerStride(const Operand& operand) const { return operand.strides[plan_.rank - 1]; }

  // Calls `visit(elements, position in the tile, count)` for each row, or part of one, in a tile.
  template <typename Visit>
  void ForEachPiece(const Operand& operand, Cursor at, int64_t count, const Visit& visit) const {
    for (int64_t done = 0; done < count;) {
      const int64_t piece = std::min(count - done, at.left_in_row());
      visit(at.In(operand), done, piece);
      at.Advance(piece);
      done += piece;
    }
  }

  std::byte* Fetch(int i, const Cursor& at, int64_t count, Buffer& buffer, Buffer& scratch) const {
    const Operand& operand = plan_.operands[i];
    const bool converts = operand.dtype != in_type_;
    const int64_t size = SizeOf(operand.dtype);
    std::byte* packed = contiguous_[i] ? at.In(operand) : (converts ? scratch : buffer).bytes;
    // The stores between tiles put the processor off its own prefetching.
    if (streams_ && contiguous_[i]) {
      for (int64_t line = 0; line < count * size; line += 64)
        __builtin_prefetch(packed + kPrefetchBytes + line);
    }
    if (!contiguous_[i]) {
      ForEachPiece(operand, at, count, [&](const std::byte* from, int64_t position, int64_t piece) {
        CopyStrided(packed + position * size, 1, from, InnerStride(operand), piece, size);
      });
    }
    if (!converts) return packed;
    ConvertRun(buffer.bytes, in_type_, packed, operand.dtype, count);
    return buffer.bytes;
  }

  void Deliver(const Cursor& at, int64_t count, const Buffer& results, Buffer& scratch) const {
    const Operand& out = plan_.operands[0];
    const int64_t size = SizeOf(out.dtype);
    const std::byte* packed = results.bytes;
    if (out.dtype != out_type_) {
      if (contiguous_[0] && !streams_)
        return ConvertRun(at.In(out), out.dtype, packed, out_type_, count);
      ConvertRun(scratch.bytes, out.dtype, packed, out_type_, count);
      packed = scratch.bytes;
    }
    if (streams_) return StreamBytes(at.In(out), packed, count * size);
    ForEachPiece(out, at, count, [&](std::byte* to, int64_t position, int64_t piece) {
      CopyStrided(to, InnerStride(out), packed + position * size, 1, piece, size);
    });
  }

  const MapPlan& plan_;
  DataType out_type_;
  DataType in_type_;
  Run run_;
  bool spans_rows_;
  bool streams_ = false;
  bool buffered_ = false;
  std::array<bool, kMaxMapOperands> contiguous_ = {};  // Within any one tile.
};

}  // namespace

void WalkTiles(const MapPlan& plan, const TileWork& work, int64_t first, int64_t last) {
  TileWalker(plan, work).Walk(first, last);
}

}  // namespace loden::cpu
