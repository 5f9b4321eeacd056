#pragma once

#include <vector>

#include "loden/core/backend.h"
#include "loden/framework/context.h"
#include "loden/framework/dense_tensor.h"
#include "loden/framework/lod.h"
#include "loden/framework/patterns/segments.h"

namespace loden {

// Gathers the pointers for one kernel launch. Taking each one checks the tensor and orders the
// access, and the back end is told of them all, which is how `sim` checks a kernel.
//
//   Launch launch(ctx);
//   ForEach(launch, n, Body{launch.Read<float>(x), launch.Write<float>(y)});
//
// Queued work holds pointers, not tensors: dropping a tensor once its work is queued is safe.
class Launch {
 public:
  explicit Launch(const Context& ctx)
      : ctx_(ctx), observer_(ctx.place().is_cpu() ? nullptr : ctx.place().backend().observer()) {}
  Launch(const Launch&) = delete;
  Launch& operator=(const Launch&) = delete;

  const Context& context() const { return ctx_; }

  // The tensor's first element.
  template <Element T>
  const T* Read(const DenseTensor& tensor) {
    tensor.RequireDataType(kDataTypeOf<T>);
    return static_cast<const T*>(ReadBytes(tensor));
  }
  template <Element T>
  T* Write(const DenseTensor& tensor) {
    tensor.RequireDataType(kDataTypeOf<T>);
    return static_cast<T*>(WriteBytes(tensor));
  }
  const void* ReadBytes(const DenseTensor& tensor) {
    if (observer_ != nullptr) Note(tensor.UnorderedExtent(), Access::kRead);
    return tensor.ReadBytes(ctx_.stream());
  }
  void* WriteBytes(const DenseTensor& tensor) {
    if (observer_ != nullptr) Note(tensor.UnorderedExtent(), Access::kWrite);
    return tensor.WriteBytes(ctx_.stream());
  }

  template <typename T>
  const T* Read(const MixedVector<T>& vector) {
    const std::span<const T> elements = vector.ReadOn(ctx_);
    if (observer_ != nullptr) Note(std::as_bytes(elements), Access::kRead);
    return elements.data();
  }
  template <typename T>
  T* Overwrite(MixedVector<T>& vector, size_t count) {
    const std::span<T> elements = vector.OverwriteOn(ctx_, count);
    if (observer_ != nullptr) Note(std::as_bytes(elements), Access::kWrite);
    return elements.data();
  }

  // Uninitialised memory that lasts for all the work that is queued through this Launch.
  template <Element T>
  T* Scratch(const Shape& shape) {
    return Write<T>(scratch_.emplace_back(ctx_, shape, kDataTypeOf<T>));
  }

  // The finest sequences.
  Segments Read(const LoD& lod) {
    return {Read(lod.offsets()), lod.sequence_count(), lod.max_length()};
  }

  // Tells the back end. Call it just before queueing the work; the patterns do.
  void Announce() const;

 private:
  void Note(std::span<const std::byte> bytes, Access access);

  const Context& ctx_;
  Observer* observer_;
  std::vector<MemoryAccess> accesses_;
  std::vector<DenseTensor> scratch_;
};

// Throws unless the LoD has levels.
void RequireSequences(const LoD& lod, const char* owner = "the input");
// That too, and that they cover the first axis of `shape`.
void RequireRows(const LoD& lod, const Shape& shape);
// That too, and that `rows` has a row for each sequence, which broadcasts to those of `shape`.
void RequireRowEach(const LoD& lod, const Shape& shape, const Shape& rows);

}  // namespace loden
