#pragma once

// The header of NumPy's .npy format, which each member of an .npz has too.

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "loden/core/function_ref.h"
#include "loden/framework/io/tensor_file.h"

namespace loden::io {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

struct NpyHeader {
  TensorInfo info;  // With no name.
  bool big_endian = false;
  bool column_major = false;
  uint64_t bytes = 0;  // Its own.
};

// `read` gives the next bytes, of which there are `available`.
NpyHeader ReadNpyHeader(uint64_t available, FunctionRef<void(std::span<std::byte>)> read);

std::string MakeNpyHeader(const TensorInfo& info);

}  // namespace loden::io
