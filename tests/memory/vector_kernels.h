#pragma once

#include <algorithm>
#include <numeric>
#include <span>
#include <vector>

#include "loden/memory/default_allocator.h"
#include "loden/memory/mixed_vector.h"
#include "loden/tests/memory/support.h"

// The three kinds of access to a MixedVector, as kernels on any stream, the host's included.

namespace loden::test {

using Ints = std::vector<int>;
using Vector = MixedVector<int>;

inline Target At(const Stream& stream) { return {stream, *DefaultAllocator(stream.place())}; }

// `seen` is set when the stream gets there.
inline void LaunchLook(const Stream& stream, const Vector& vector, Ints& seen) {
  const std::span values = vector.ReadOn(At(stream));
  Launch(stream, "look", {{values.data(), values.size_bytes(), Access::kRead}},
         [values, &seen] { seen.assign(values.begin(), values.end()); });
}

inline Ints SeenOn(const Stream& stream, const Vector& vector) {
  Ints seen;
  LaunchLook(stream, vector, seen);
  stream.Synchronize();
  return seen;
}

inline void Add(std::span<int> values, int amount) {
  for (int& value : values) value += amount;
}

inline void LaunchAdd(const Stream& stream, Vector& vector, int amount) {
  const std::span values = vector.WriteOn(At(stream));
  const MemoryAccess read{values.data(), values.size_bytes(), Access::kRead};
  Launch(stream, "add", {read, {read.data, read.bytes, Access::kWrite}},
         [=] { Add(values, amount); });
}

inline Ints Iota(size_t count, int first) {
  Ints values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

inline void LaunchIota(const Stream& stream, Vector& vector, size_t count, int first) {
  const std::span values = vector.OverwriteOn(At(stream), count);
  Launch(stream, "iota", {{values.data(), values.size_bytes(), Access::kWrite}},
         [=] { std::iota(values.begin(), values.end(), first); });
}

}  // namespace loden::test
