#pragma once

#include <cstdint>
#include <optional>

#include "loden/framework/patterns/convert.h"
#include "loden/framework/patterns/indices.h"
#include "loden/framework/patterns/launch.h"

namespace loden {

// Rows of T as a kernel sees them.
template <typename T>
struct RowReader {
  static constexpr int64_t kNoPadding = -1;

  // Needs ids that have been checked, as they have on the CPU.
  const T* Row(int64_t row) const {
    if (ids == nullptr) return data + row * stride;
    return ids[row] == padding_id ? zeros : data + ids[row] * stride;
  }

  // Null for the padding id, and for one that is out of range: such a row reads as zeros.
  LODEN_HOST_DEVICE const T* Find(int64_t row) const {
    if (ids == nullptr) return data + row * stride;
    const int64_t id = ids[row];
    return id < 0 || id >= height || id == padding_id ? nullptr : data + id * stride;
  }

  const T* data;
  int64_t count;   // Rows that can be read: ids, if there are any.
  int64_t height;  // Rows in `data`.
  int64_t width;
  int64_t stride;
  const int64_t* ids = nullptr;
  int64_t padding_id = kNoPadding;
  const T* zeros = nullptr;
};

void RequirePaddingId(int64_t id, int64_t height);

// What the row patterns read: a tensor's entries along its first axis, in order or picked by ids.
// It borrows the tensors, and copies one only if its layout or dtype requires that.
class Rows {
 public:
  Rows(const Context& ctx, const DenseTensor& tensor);
  // Row i is `table[ids[i]]`, over all the elements of `ids`, or zeros where that is `padding_id`.
  // They are checked as Indices are; on a device the row of a bad one reads as zeros.
  Rows(const Context& ctx, const DenseTensor& table, const DenseTensor& ids,
       std::optional<int64_t> padding_id);
  Rows(const Rows&) = delete;
  Rows& operator=(const Rows&) = delete;

  int64_t count() const { return ids_ ? ids_->count() : table_->shape()[0]; }
  int64_t width() const { return width_; }
  // The shape of `count` such rows.
  Shape ShapeOf(int64_t count) const {
    Shape shape = table_->shape();
    shape.SetExtent(0, count);
    return shape;
  }

  template <typename T>
  RowReader<T> Read(Launch& launch) const {
    return {.data = launch.Read<T>(*table_),
            .count = count(),
            .height = table_->shape()[0],
            .width = width_,
            .stride = table_->strides()[0],
            .ids = ids_ ? launch.Read<int64_t>(ids_->tensor()) : nullptr,
            .padding_id = padding_id_,
            .zeros = zeros_ ? launch.Read<T>(*zeros_) : nullptr};
  }

 private:
  const DenseTensor* table_;
  int64_t width_;
  int64_t padding_id_ = RowReader<float>::kNoPadding;
  std::optional<DenseTensor> packed_table_;
  std::optional<Indices> ids_;
  std::optional<DenseTensor> zeros_;
};

}  // namespace loden
