#include "loden/framework/io/internal/pieces.h"

#include <algorithm>
#include <array>

#include "loden/core/backend.h"
#include "loden/framework/copy.h"
#include "loden/memory/default_allocator.h"

namespace loden::io {
namespace {

constexpr int64_t kLargestPiece = int64_t{32} << 20;

// Consecutive views of at most `most` elements each.
void Divide(const DenseTensor& tensor, int64_t most, FunctionRef<void(const DenseTensor&)> visit) {
  if (tensor.numel() <= most) return visit(tensor);
  const int64_t rows = tensor.extent(0);
  const int64_t step = most / (tensor.numel() / rows);
  if (step == 0) {
    for (int64_t row = 0; row < rows; ++row) Divide(tensor.Select(0, row), most, visit);
    return;
  }
  for (int64_t row = 0; row < rows; row += step) {
    visit(tensor.Slice(0, row, std::min(row + step, rows)));
  }
}

// Calls `visit` with each piece and a host tensor of its shape. A device alternates between two
// buffers, so that one can be in transit while the other is filled.
void Stage(const Context& ctx, const DenseTensor& tensor,
           FunctionRef<void(const DenseTensor& piece, const DenseTensor& staged)> visit) {
  const auto total = static_cast<int64_t>(ByteCount(tensor.shape(), tensor.dtype()));
  if (total == 0) return;
  const int64_t bytes = std::min(total, std::clamp<int64_t>(total / 32, 256 << 10, kLargestPiece));
  const Place place = tensor.place();
  Allocator& allocator = ctx.place().is_cpu() && place.is_cpu() ? ctx.allocator()
                         : place.backend().traits().holds_data  ? *PinnedAllocator(place)
                                                                : *DefaultAllocator();
  std::array<Storage, 2> buffers;
  size_t turn = 0;
  Divide(tensor, bytes / SizeOf(tensor.dtype()), [&](const DenseTensor& piece) {
    Storage& buffer = buffers[place.is_cpu() ? 0 : turn++ % 2];
    if (buffer.size() == 0) buffer = Storage(bytes, allocator, Stream());
    visit(piece, DenseTensor(buffer, piece.dtype(), piece.shape()));
  });
}

std::span<const std::byte> HostBytes(const DenseTensor& tensor) {
  return {static_cast<const std::byte*>(tensor.ReadBytes(Stream())),
          ByteCount(tensor.shape(), tensor.dtype())};
}

std::span<std::byte> WritableHostBytes(const DenseTensor& tensor) {
  return {static_cast<std::byte*>(tensor.WriteBytes(Stream())),
          ByteCount(tensor.shape(), tensor.dtype())};
}

bool IsPlainHostMemory(const DenseTensor& tensor) {
  return tensor.place().is_cpu() && tensor.is_contiguous();
}

}  // namespace

uint64_t ByteCount(const Shape& shape, DataType dtype) {
  int64_t bytes = 0;
  LODEN_REQUIRE(!__builtin_mul_overflow(shape.numel(), SizeOf(dtype), &bytes), kOutOfRange,
                "shape ", shape, " of ", dtype, " overflows a 64-bit byte count");
  return bytes;
}

void ReadInPieces(const Context& ctx, const DenseTensor& tensor,
                  FunctionRef<void(std::span<const std::byte>)> take) {
  if (IsPlainHostMemory(tensor)) {
    for (std::span rest = HostBytes(tensor); !rest.empty();) {
      const size_t bytes = std::min<size_t>(rest.size(), kLargestPiece);
      take(rest.first(bytes));
      rest = rest.subspan(bytes);
    }
    return;
  }
  const Context there = ctx.At(tensor.place());
  Stage(there, tensor, [&](const DenseTensor& piece, const DenseTensor& staged) {
    Copy(there, staged, piece);
    take(HostBytes(staged));
  });
}

void WriteInPieces(const Context& ctx, const DenseTensor& tensor,
                   FunctionRef<void(std::span<std::byte>)> fill) {
  if (IsPlainHostMemory(tensor)) return fill(WritableHostBytes(tensor));
  Stage(ctx, tensor, [&](const DenseTensor& piece, const DenseTensor& staged) {
    fill(WritableHostBytes(staged));
    Copy(ctx, piece, staged);
  });
}

}  // namespace loden::io
