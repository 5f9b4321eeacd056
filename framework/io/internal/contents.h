#pragma once

// What the writers write.

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "loden/core/function_ref.h"
#include "loden/framework/io/files.h"
#include "loden/framework/io/internal/sink.h"

namespace loden::io {

// All of a tensor but its values.
struct Outline {
  TensorInfo info;
  LoD lod = {};
  MixedVector<int64_t> rows = {};
};

// Tensors whose values are asked for only when their turn comes.
class Contents {
 public:
  Contents(const Context& ctx, std::span<const Outline> tensors,
           FunctionRef<DenseTensor(size_t)> values, const SaveOptions& options);

  std::span<const Outline> tensors() const { return tensors_; }
  const SaveOptions& options() const { return options_; }
  uint64_t value_bytes() const { return total_; }

  // Gives one tensor's elements, and reports the progress.
  void Emit(size_t index, FunctionRef<void(std::span<const std::byte>)> take);
  void Emit(size_t index, Sink& sink);

 private:
  const Context& ctx_;
  std::span<const Outline> tensors_;
  FunctionRef<DenseTensor(size_t)> values_;
  const SaveOptions& options_;
  uint64_t done_ = 0;
  uint64_t total_ = 0;
};

// Each format's name for a dtype: empty or negative if it has none.
std::string_view SafetensorsDataType(DataType dtype);
std::string_view NpyDataType(DataType dtype);
int PaddleDataType(DataType dtype);

// These take only dtypes and kinds of tensor that their format has, under distinct names.
void WriteSafetensors(Contents& contents, Sink& sink);
void WriteNpy(Contents& contents, Sink& sink);
void WriteNpz(Contents& contents, Sink& sink);
void WritePaddle(Contents& contents, Sink& sink);

}  // namespace loden::io
