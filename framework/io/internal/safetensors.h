#pragma once

// What the safetensors reader and writer agree on. docs/files.md gives the layout.

#include <array>
#include <cstdint>
#include <string_view>

#include "loden/core/data_type.h"

namespace loden::io {

// The reference implementation's limit.
inline constexpr uint64_t kMaxJsonBytes = 100'000'000;

inline constexpr std::string_view kMetadataKey = "__metadata__";
// The entry of the metadata that says which tensors hold LoD levels and row numbers.
inline constexpr std::string_view kLayoutKey = "loden";
inline constexpr int64_t kLayoutVersion = 1;

// By DataType.
inline constexpr std::array<std::string_view, kDataTypeCount> kSafetensorsDataTypes = {
    "BOOL", "I8",   "I16", "I32", "I64",     "U8",      "U16", "U32", "U64",
    "F16",  "BF16", "F32", "F64", "F8_E4M3", "F8_E5M2", "C64", "",
};

}  // namespace loden::io
