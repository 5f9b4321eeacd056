#include "loden/framework/io/internal/contents.h"

#include "loden/framework/io/internal/pieces.h"

namespace loden::io {

Contents::Contents(const Context& ctx, std::span<const Outline> tensors,
                   FunctionRef<DenseTensor(size_t)> values, const SaveOptions& options)
    : ctx_(ctx), tensors_(tensors), values_(values), options_(options) {
  for (const Outline& tensor : tensors) {
    total_ += ByteCount(tensor.info.shape, tensor.info.dtype);
    LODEN_REQUIRE(total_ >> 62 == 0, kOutOfRange, "the tensors are too large for one file");
  }
}

void Contents::Emit(size_t index, FunctionRef<void(std::span<const std::byte>)> take) {
  ReadInPieces(ctx_, values_(index), [&](std::span<const std::byte> piece) {
    take(piece);
    done_ += piece.size();
    if (options_.progress) options_.progress(done_, total_);
  });
}

void Contents::Emit(size_t index, Sink& sink) {
  Emit(index, [&](std::span<const std::byte> piece) { sink.Write(piece); });
}

}  // namespace loden::io
