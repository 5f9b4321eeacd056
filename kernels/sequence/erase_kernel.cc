#include <algorithm>
#include <vector>

#include "loden/framework/operators/registration.h"
#include "loden/framework/patterns/compact.h"
#include "loden/kernels/dense/index.h"
#include "loden/kernels/sequence/shapes.h"

namespace loden {
namespace {

// Compares with each token, which vectorises.
struct IsNotAmongFew {
  static constexpr size_t kMax = 8;

  LODEN_HOST_DEVICE bool operator()(int64_t value) const {
    bool absent = true;
    for (const int64_t token : tokens) absent &= value != token;
    return absent;
  }

  int64_t tokens[kMax];
};

// A binary search without branches.
struct IsNotAmongSorted {
  LODEN_HOST_DEVICE bool operator()(int64_t value) const {
    const int64_t* first = tokens;
    for (size_t left = count; left > 1; left -= left / 2)
      first += first[left / 2] <= value ? left / 2 : 0;
    return *first != value;
  }

  const int64_t* tokens;
  size_t count;
};

// A thread an offset.
struct CountKeptBefore {
  LODEN_HOST_DEVICE void operator()(int64_t i) const {
    kept[i] = offsets[i] == 0 ? 0 : counts[offsets[i] - 1];
  }

  const int64_t* offsets;
  const int64_t* counts;
  int64_t* kept;
};

template <typename T>
Compaction FindKept(const Context& ctx, const DenseTensor& values,
                    const std::vector<int64_t>& tokens) {
  if (tokens.size() <= IsNotAmongFew::kMax) {
    IsNotAmongFew few{};
    for (size_t i = 0; i < IsNotAmongFew::kMax; ++i)
      few.tokens[i] = tokens[std::min(i, tokens.size() - 1)];
    return Compact<T>(ctx, few, values);
  }
  MixedVector<int64_t> sorted = tokens;
  std::ranges::sort(sorted.HostWrite());
  return Compact<T>(ctx, IsNotAmongSorted{sorted.ReadOn(ctx).data(), sorted.size()}, values);
}

template <typename T>
LoDTensor EraseKernel(const Context& ctx, const LoDTensor& x, const std::vector<int64_t>& tokens) {
  RequireRows(x.lod(), x.values().shape());
  LODEN_REQUIRE(WidthOf(x.values()) == 1, kInvalidArgument,
                "each row must be one token, but the shape is ", x.values().shape());
  if (tokens.empty()) return {Clone(ctx, x.values()), x.lod()};
  const Compaction found = FindKept<T>(ctx, x.values(), tokens);
  const LoD::Level& offsets = x.lod().offsets();
  LoD::Level kept;
  Launch launch(ctx);
  ForEach(launch, std::ssize(offsets),
          CountKeptBefore{launch.Read(offsets), launch.Read<int64_t>(found.counts),
                          launch.Overwrite(kept, offsets.size())});
  return {Gather(ctx, x.values(), found.kept), x.lod().WithoutLastLevel().WithLastLevel(kept)};
}

using TokenTypes = TypeList<int32_t, int64_t>;
LODEN_REGISTER_KERNEL("sequence_erase", EraseKernel, TokenTypes, "x", "tokens");

}  // namespace
}  // namespace loden
