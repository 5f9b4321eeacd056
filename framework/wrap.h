#pragma once

// Tensors on memory that someone else owns.
//
//   DenseTensor image = Wrap(pixels, {height, width}, {.strides = Dims{-pitch, 1}});
//   DenseTensor x = Wrap(on_gpu, {n}, {.producer = stream, .deleter = [=] { cudaFree(on_gpu); }});

#include <functional>
#include <optional>
#include <type_traits>
#include <utility>

#include "loden/framework/dense_tensor.h"

namespace loden {

struct WrapOptions {
  // In elements, of any sign. The default is row-major.
  std::optional<Dims> strides = {};
  // The stream that may still be writing the elements. By default they are ready.
  Stream producer = {};
  // Where they are. The default is the producer's place.
  std::optional<MemorySpace> space = {};
  // Runs once, after Loden's last use and perhaps on another thread. It must not throw. With none,
  // the memory must outlive the tensor, its views and the work queued on them.
  std::function<void()> deleter = {};
};

// `data` is the element at index 0 of every axis, and a const one gives a read-only tensor. Nothing
// is copied. If this throws, the memory is still the caller's. Accesses are ordered among the views
// of one Wrap, so wrap a block once.
DenseTensor Wrap(void* data, DataType dtype, const Shape& shape, WrapOptions options = {});
DenseTensor Wrap(const void* data, DataType dtype, const Shape& shape, WrapOptions options = {});

template <typename T>
  requires Element<std::remove_const_t<T>>
DenseTensor Wrap(T* data, const Shape& shape, WrapOptions options = {}) {
  return Wrap(data, kDataTypeOf<std::remove_const_t<T>>, shape, std::move(options));
}

}  // namespace loden
