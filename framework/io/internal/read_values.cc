// Turns the bytes that a Location names into a tensor.

#include <algorithm>
#include <bit>
#include <cstring>

#include "loden/core/arithmetic.h"
#include "loden/core/backend.h"
#include "loden/framework/io/internal/catalog.h"
#include "loden/framework/io/internal/pieces.h"
#include "loden/framework/io/internal/zip.h"
#include "loden/framework/wrap.h"

namespace loden::io {
namespace {

template <typename Word>
void SwapWords(std::span<std::byte> bytes) {
  for (size_t at = 0; at < bytes.size(); at += sizeof(Word)) {
    Word word;
    std::memcpy(&word, &bytes[at], sizeof(word));
    word = std::byteswap(word);
    std::memcpy(&bytes[at], &word, sizeof(word));
  }
}

// Makes elements as a file has them into valid ones of this machine.
void Normalize(std::span<std::byte> bytes, DataType dtype, bool big_endian) {
  if (dtype == DataType::kBool) {
    for (std::byte& byte : bytes) byte = std::min(byte, std::byte{1});
  } else if (big_endian) {
    const int64_t width = SizeOf(dtype) / (IsComplex(dtype) ? 2 : 1);
    if (width == 2) SwapWords<uint16_t>(bytes);
    if (width == 4) SwapWords<uint32_t>(bytes);
    if (width == 8) SwapWords<uint64_t>(bytes);
  }
}

void CheckCrc(uint32_t crc, const ZipMember& member) {
  LODEN_REQUIRE(crc == member.crc, kInvalidArgument, "it is damaged: its CRC-32 does not match");
}

// Gives a tensor's elements in the file's order.
class ElementReader {
 public:
  ElementReader(ThreadPool& pool, DataType dtype, const Location& location)
      : pool_(pool), dtype_(dtype), location_(location), offset_(location.offset) {
    if (!location.member) return;
    std::vector<std::byte> header(location.member->header_bytes);
    if (location.member->deflated) {
      inflater_.emplace(*location.source, *location.member).Read(header);
    } else {
      location.source->Read(location.member->offset, header);
    }
    crc_ = Crc32(header);
  }

  // In chunks, which threads share and which are still in the cache when they are checked.
  void Read(std::span<std::byte> to) {
    constexpr size_t kSmallest = size_t{128} << 10;
    constexpr size_t kLargest = size_t{2} << 20;
    const size_t step = std::clamp(std::bit_floor(to.size() / 8), kSmallest, kLargest);
    const size_t count = CeilDiv(to.size(), step);
    const auto chunk = [&](size_t index) {
      return to.subspan(index * step, std::min(step, to.size() - index * step));
    };
    if (inflater_ || count <= 2 || pool_.size() == 1) {
      for (size_t index = 0; index < count; ++index) {
        crc_ = ReadChunk(offset_ + index * step, chunk(index), crc_);
      }
    } else {
      std::vector<uint32_t> crcs(count);
      pool_.ParallelFor(static_cast<int64_t>(count), [&](int64_t index) {
        crcs[index] = ReadChunk(offset_ + index * step, chunk(index), 0);
      });
      for (size_t index = 0; location_.member && index < count; ++index) {
        crc_ = JoinCrc32(crc_, crcs[index], chunk(index).size());
      }
    }
    offset_ += to.size();
  }

  void Finish() const {
    if (location_.member) CheckCrc(crc_, *location_.member);
  }

 private:
  uint32_t ReadChunk(uint64_t offset, std::span<std::byte> to, uint32_t crc) {
    if (inflater_) {
      inflater_->Read(to);
    } else {
      location_.source->Read(offset, to);
    }
    if (location_.member) crc = Crc32(to, crc);
    Normalize(to, dtype_, location_.big_endian);
    return crc;
  }

  ThreadPool& pool_;
  DataType dtype_;
  const Location& location_;
  uint64_t offset_;
  uint32_t crc_ = 0;
  std::optional<Inflater> inflater_;
};

DenseTensor WithAxesReversed(const DenseTensor& tensor) {
  Dims axes;
  for (int axis = tensor.rank() - 1; axis >= 0; --axis) axes.push_back(axis);
  return tensor.Permute(axes);
}

// The header comes out too, and stays in front of the elements.
DenseTensor InflateInPlace(const Context& ctx, const TensorInfo& info, const Location& location) {
  const ZipMember& member = *location.member;
  const auto start = static_cast<int64_t>(RoundUp(member.header_bytes, kDefaultAlignment));
  const int64_t end = start + static_cast<int64_t>(ByteCount(info.shape, info.dtype));
  const DenseTensor block(ctx, {end}, DataType::kUInt8);
  const std::span bytes = std::as_writable_bytes(block.HostWrite<uint8_t>());
  const std::span expanded = bytes.subspan(start - member.header_bytes);
  InflateAtOnce(*location.source, member, expanded);
  CheckCrc(Crc32(expanded), member);
  Normalize(bytes.subspan(start), info.dtype, location.big_endian);
  const DenseTensor from_start(block.storage(), info.dtype, info.shape);
  return {block.storage(), info.dtype, info.shape, from_start.strides(),
          start / SizeOf(info.dtype)};
}

DenseTensor CopyValues(const Context& ctx, const TensorInfo& info, const Location& location) {
  if (location.member && location.member->inflate_at_once && ctx.place().is_cpu() &&
      !location.column_major && info.shape.numel() > 0) {
    return InflateInPlace(ctx, info, location);
  }
  DenseTensor tensor(ctx, info.shape, info.dtype);
  if (!ctx.place().is_cpu() && !ctx.place().backend().traits().holds_data) return tensor;
  ElementReader reader(ctx.thread_pool(), info.dtype, location);
  WriteInPieces(ctx, location.column_major ? WithAxesReversed(tensor) : tensor,
                [&](std::span<std::byte> piece) { reader.Read(piece); });
  reader.Finish();
  return tensor;
}

// Nothing if the bytes cannot be used as they lie.
std::optional<DenseTensor> ViewValues(const std::shared_ptr<const std::byte>& mapping,
                                      const TensorInfo& info, const Location& location) {
  if (location.member || location.big_endian || location.offset % SizeOf(info.dtype) != 0)
    return {};
  const std::span bytes(mapping.get() + location.offset, ByteCount(info.shape, info.dtype));
  if (bytes.empty()) return {};
  if (info.dtype == DataType::kBool && std::ranges::max(bytes) > std::byte{1}) return {};
  Dims extents = info.shape.dims();
  if (location.column_major) std::reverse(&extents[0], &extents[0] + extents.size());
  const DenseTensor view = Wrap(static_cast<const void*>(bytes.data()), info.dtype, extents,
                                {.deleter = [keep_mapped = mapping] {}});
  return location.column_major ? WithAxesReversed(view) : view;
}

}  // namespace

DenseTensor ReadValues(const Context& ctx, const TensorInfo& info, const Location& location) {
  const std::shared_ptr<const std::byte> mapping = location.source->mapping();
  if (mapping == nullptr || !ctx.place().is_cpu()) return CopyValues(ctx, info, location);
  if (std::optional<DenseTensor> view = ViewValues(mapping, info, location))
    return *std::move(view);
  return CopyValues(ctx, info, location).ReadOnly();
}

MixedVector<int64_t> ReadIntegers(const Source& source, IntegerList list) {
  MixedVector<int64_t> integers;
  {
    const WriteSpan<int64_t> open = integers.HostOverwrite(list.count);
    source.Read(list.offset, std::as_writable_bytes(std::span(open.data(), list.count)));
  }
  return integers;
}

void CheckRows(std::span<const int64_t> rows, int64_t height) {
  const auto bad =
      std::ranges::find_if(rows, [&](int64_t row) { return row < 0 || row >= height; });
  LODEN_REQUIRE(bad == rows.end(), kOutOfRange, "row ", *bad, ", at position ", bad - rows.begin(),
                ", is outside the height of ", height);
}

}  // namespace loden::io
