#include "loden/tests/kernels/sequence/batches.h"

#include <ostream>
#include <random>

namespace loden::test {
namespace {

using Lengths = std::vector<int64_t>;

template <typename Distribution>
Lengths Drawn(int64_t count, Distribution distribution) {
  std::mt19937_64 random(count);
  Lengths lengths(count);
  for (int64_t& length : lengths) length = static_cast<int64_t>(distribution(random));
  return lengths;
}

Lengths Tiny(int64_t count) { return Drawn(count, std::uniform_int_distribution(0, 3)); }
Lengths LogNormal(int64_t count) { return Drawn(count, std::lognormal_distribution(2.5, 1.0)); }

// It ends with sequences that have no rows.
Lengths OneHuge(int64_t length) {
  Lengths lengths = Tiny(200);
  lengths[77] = length;
  lengths.insert(lengths.end(), {length / 2, 0, 0});
  return lengths;
}

}  // namespace

DenseTensor Batch::Dense(const Context& ctx, int64_t rows, uint64_t seed, double low,
                         double high) const {
  return TensorOf(ctx, RandomArray(row.dims().With(0, rows), dtype, low, high, seed), dtype,
                  layout);
}

LoDTensor Batch::Ids(const Context& ctx, int64_t height) const {
  const DataType type = layout == Layout::kStepped ? DataType::kInt32 : DataType::kInt64;
  const Array ids = RandomArray({lod.row_count()}, type, 0, static_cast<double>(height), 7);
  return {TensorOf(ctx, ids, type, layout), lod};
}

std::ostream& operator<<(std::ostream& out, const Batch& batch) {
  return out << batch.lod.sequence_count() << " sequences of " << batch.lod.row_count() << ' '
             << batch.layout << " rows of " << batch.dtype << batch.row;
}

std::vector<Batch> AwkwardBatches() {
  const LoD mixed = LoD::FromLengths({{2, 0, 1}, {4, 0, 6}, {0, 1, 2, 3, 0, 0, 17, 5, 70, 0}});
  std::vector<Batch> batches;
  size_t turn = 0;
  for (const Shape& row : std::vector<Shape>{{}, {0}, {1}, {3}, {8}, {16}, {37}, {2, 5}, {128}}) {
    for (const DataType dtype : kFloatTypes)
      batches.push_back({mixed, row, dtype, kLayouts.at(turn++ % 7 % kLayouts.size())});
  }
  for (const Layout layout : kLayouts)
    batches.push_back({mixed, {3, 7}, DataType::kFloat32, layout});
  for (const Lengths& lengths : {Lengths{}, Lengths{0, 0, 0}, Lengths{1}, Lengths{0, 1, 0}}) {
    batches.push_back({LoD::FromLengths({lengths}), {}});
    batches.push_back({LoD::FromLengths({lengths}), {5}});
  }
  batches.insert(batches.end(),
                 {{LoD::FromLengths({{3, 0, 1, 9}}), {1031}, DataType::kFloat16},
                  {LoD::FromLengths({{2, 0, 1}}), {33'000}},
                  {LoD::FromLengths({Tiny(46'000)}), {}},
                  {LoD::FromLengths({LogNormal(240)}), {16}, DataType::kBFloat16},
                  {LoD::FromLengths({LogNormal(40)}), {128}, DataType::kFloat32, Layout::kPadded},
                  {LoD::FromLengths({OneHuge(70'000)}), {1}},
                  {LoD::FromLengths({OneHuge(4200)}), {17}, DataType::kFloat64}});
  return batches;
}

Batch StreamedBatch() {
  Lengths lengths = LogNormal(900);
  lengths[400] = 3000;
  return {LoD::FromLengths({lengths}), {121}, DataType::kFloat64};
}

std::vector<Batch> GradientBatches() {
  const LoD lod = LoD::FromLengths({{1, 4}, {2, 0, 1, 4, 0}});
  return {{lod, {}, DataType::kFloat64}, {lod, {2, 2}, DataType::kFloat64}};
}

Doubles Column::Of(const Array& rows) const {
  Doubles values(length);
  for (int64_t i = 0; i < length; ++i) values[i] = rows.values[(*this)[i]];
  return values;
}

std::vector<Column> ColumnsOf(const LoD& lod, const Shape& rows) {
  const int64_t width = rows.Product(1, rows.rank());
  const std::span<const int64_t> offsets = lod.offsets().HostRead();
  std::vector<Column> columns;
  for (int64_t cell = 0; cell < lod.sequence_count() * width; ++cell) {
    const int64_t begin = offsets[cell / width];
    columns.push_back(
        {cell, begin * width + cell % width, offsets[cell / width + 1] - begin, width});
  }
  return columns;
}

Array ZerosWithRows(const Shape& shape, int64_t rows) {
  return Array::Zeros(shape.dims().Without(0).With(0, rows));
}

testing::AssertionResult Agrees(const Context& ctx, const Subject& subject,
                                const Formula& reference, const Values& inputs) {
  testing::AssertionResult result = MatchesReferenceOn(ctx, subject, reference, inputs);
  if (!result || !ctx.place().is_cpu()) return result;
  static const Context kOne(Place(), {.thread_pool = MakeThreadPool(1)});
  static const Context kThree(Place(), {.thread_pool = MakeThreadPool(3)});
  const Values alone = subject(kOne, inputs);
  const Values shared = subject(kThree, inputs);
  for (size_t i = 0; result && i < alone.size(); ++i)
    result = Holds(ElementsOf(shared[i]), ValuesOf(ElementsOf(alone[i])));
  return result ? result : result << "\nfrom 1 thread to 3";
}

}  // namespace loden::test
