#pragma once

#include <array>
#include <cstdint>

namespace loden::test {

// On each side of a vector, of the rows that fit in registers, and of a block of columns.
inline constexpr std::array<int64_t, 14> kWidths = {0,  1,  2,  3,   5,   8,   15,
                                                    16, 17, 33, 100, 128, 129, 2049};

// An output of more bytes than this is written past the cache, on any machine.
inline constexpr int64_t kStreamedBytes = 16 << 20;

}  // namespace loden::test
