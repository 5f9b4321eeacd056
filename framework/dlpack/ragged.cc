#include <span>
#include <utility>

#include "loden/framework/copy.h"
#include "loden/framework/dlpack/dlpack.h"
#include "loden/framework/wrap.h"

namespace loden {
namespace {

// At `place`, and on the other library's stream if that is there too.
Context ContextFor(Place place, const Stream& stream) {
  return Context(place, {.stream = stream.place() == place ? stream : Stream::Create(place)});
}

bool IsInteger(DataType dtype) {
  return dtype != DataType::kBool && !IsFloatingPoint(dtype) && !IsComplex(dtype);
}

// The level is written at the place of the offsets, so those of a device need no upload.
LoD::Level LevelOf(const DenseTensor& offsets, size_t number, const Stream& producer) {
  LODEN_REQUIRE(offsets.rank() == 1 && IsInteger(offsets.dtype()), kInvalidArgument, "LoD level ",
                number, " must be a vector of integers, not ", offsets.dtype(), offsets.shape());
  LoD::Level level;
  if (offsets.numel() == 0) return level;
  const Context ctx = ContextFor(offsets.place(), producer);
  int64_t* elements = level.OverwriteOn(ctx, offsets.numel()).data();
  Copy(ctx, Wrap(elements, offsets.shape(), {.producer = ctx.stream()}), offsets);
  return level;
}

}  // namespace

RaggedDLPack ToDLPack(const LoDTensor& tensor, const Stream& consumer) {
  RaggedDLPack lent{ToDLPack(tensor.values(), consumer), {}};
  const Context ctx = ContextFor(tensor.place(), consumer);
  const LoD& lod = tensor.lod();
  for (int level = 0; level < lod.depth(); ++level) {
    const std::span<const int64_t> offsets = lod.offsets(level).ReadOn(ctx);
    lent.offsets.push_back(ToDLPack(Wrap(offsets.data(), {std::ssize(offsets)},
                                         {.producer = ctx.stream(), .deleter = [lod] {}}),
                                    consumer));
  }
  return lent;
}

LoDTensor FromDLPack(RaggedDLPack tensor, const Stream& producer) {
  DenseTensor values = FromDLPack(std::move(tensor.values), producer);
  std::vector<LoD::Level> levels;
  levels.reserve(tensor.offsets.size());
  for (DLPackTensor& offsets : tensor.offsets) {
    levels.push_back(LevelOf(FromDLPack(std::move(offsets), producer), levels.size(), producer));
  }
  return {std::move(values), LoD::FromOffsets(levels)};
}

}  // namespace loden
