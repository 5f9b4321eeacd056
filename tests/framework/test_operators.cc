#include "test_operators.h"

#include <array>
#include <string>
#include <tuple>
#include <vector>

#include "loden/framework/kernel.h"

namespace loden::test {
namespace {

using Float32 = TypeList<float>;

template <typename T>
DenseTensor Affine(const Context& ctx, const DenseTensor& x, double scale,
                   const std::optional<DenseTensor>& bias) {
  const auto factor = static_cast<T>(scale);
  const DenseTensor scaled = Map<T>(ctx, [factor](T value) { return value * factor; }, x);
  return bias ? Map<T>(ctx, Plus(), scaled, *bias) : scaled;
}
LODEN_REGISTER_KERNEL("test::affine", Affine, Float32, "x", Parameter("scale", 2.0), "bias");

template <typename T>
void Accumulate(const Context& ctx, DenseTensor& total, const DenseTensor& x) {
  MapInto<T>(ctx, Plus(), {total}, total, x);
}
LODEN_REGISTER_KERNEL("test::accumulate", Accumulate, Float32, "total", "x");

template <typename T>
DenseTensor Take(const Context& ctx, const DenseTensor& table, const DenseTensor& ids) {
  const Rows rows(ctx, table, ids, std::nullopt);
  Launch launch(ctx);
  return GatherRows<T>(launch, rows, rows.count(), EachRow());
}
LODEN_REGISTER_KERNEL("test::take", Take, Float32, "table", "ids");

template <typename T>
LoDTensor Lengths(const Context& ctx, const LoDTensor& x) {
  const DenseTensor result = Empty(ctx, {x.lod().sequence_count()}, DataType::kInt64);
  Launch launch(ctx);
  const int64_t* offsets = launch.Read(x.lod().offsets());
  auto* out = launch.Write<int64_t>(result);
  ForEach(launch, result.numel(), [=](int64_t i) { out[i] = offsets[i + 1] - offsets[i]; });
  return {result, x.lod().WithoutLastLevel()};
}
using Float32AndInt64 = TypeList<float, int64_t>;
LODEN_REGISTER_KERNEL("test::lengths", Lengths, Float32AndInt64, "x");

// The rest are called only by name.

template <typename T>
std::tuple<DenseTensor, DenseTensor, int64_t> Halve(const Context& /*ctx*/, const DenseTensor& x,
                                                    int64_t axis) {
  const int64_t middle = x.extent(axis) / 2;
  return {x.Slice(axis, 0, middle), x.Slice(axis, middle, x.extent(axis)), middle};
}
LODEN_REGISTER_KERNEL("test::halve", Halve, Float32, "x", Parameter("axis", 0));

template <typename T>
std::vector<DenseTensor> RunningTotals(const Context& ctx, const std::vector<DenseTensor>& terms) {
  std::vector<DenseTensor> totals = terms;
  for (size_t i = 1; i < terms.size(); ++i)
    totals[i] = Map<T>(ctx, Plus(), totals[i - 1], terms[i]);
  return totals;
}
LODEN_REGISTER_KERNEL("test::running_totals", RunningTotals, Float32, "terms");

// Its shape depends on the values.
template <typename T>
DenseTensor Positives(const Context& ctx, const DenseTensor& x) {
  std::vector<T> values = ToVector<T>(x);
  std::erase_if(values, [](T value) { return value <= 0; });
  return To(ctx, FromVector(values));
}
LODEN_REGISTER_KERNEL("test::positives", Positives, Float32, "x");

enum class Side : uint8_t { kLeft, kRight };
constexpr std::array<std::string_view, 2> EnumNames(Side /*any*/) { return {"left", "right"}; }

// Tells which kernel ran, and with what.
template <typename T>
std::string Echo(const Context& /*ctx*/, DataType /*dtype*/, const Dims& dims, Side side, bool flag,
                 const std::string& text, std::optional<int64_t> count) {
  return StrCat(kDataTypeOf<T>, ' ', dims, ' ', static_cast<int>(side), ' ', flag, ' ', text, ' ',
                count.value_or(-1));
}
LODEN_REGISTER_KERNEL(KernelName("test::echo", "cpu"), Echo, Float32AndInt64, "dtype", "dims",
                      Parameter("side", Side::kLeft), Parameter("flag", false),
                      Parameter("text", "hi"), "count");

}  // namespace

LoD::Level MakePairOffsets(const Context& ctx, int64_t count) {
  LoD::Level offsets;
  Launch launch(ctx);
  int64_t* out = launch.Overwrite(offsets, count + 1);
  ForEach(launch, count + 1, [=](int64_t i) { out[i] = 2 * i; });
  return offsets;
}

}  // namespace loden::test
