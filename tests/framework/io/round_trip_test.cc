// What is saved comes back, in every format and on every back end.

#include <numeric>
#include <random>
#include <sstream>

#include "loden/memory/allocators/limit_allocator.h"
#include "loden/tests/framework/io/support.h"
#include "loden/tests/kit/places.h"

namespace loden::test {
namespace {

using enum FileFormat;

std::vector<SaveOptions> EveryWay() {
  std::vector<SaveOptions> ways = {{.format = kNpz, .compress = true}};
  for (const FileFormat format : kWritableFormats) ways.push_back({.format = format});
  for (SaveOptions& way : ways) way.sync = DiskSync::kNever;
  return ways;
}

bool Lacks(FileFormat format, DataType dtype) {
  using enum DataType;
  if (format == kSafetensors) return dtype == kComplex128;
  if (format == kPaddle) return dtype == kUInt16 || dtype == kUInt32 || dtype == kUInt64;
  return dtype == kBFloat16 || dtype == kFloat8E4M3 || dtype == kFloat8E5M2;
}

LODEN_SUITE_ON_EVERY_BACKEND(RoundTrip);

TEST_P(RoundTrip, KeepsEveryDtypeOrRefusesItByName) {
  const Context ctx(place());
  const Folder folder;
  const std::string path = folder / "file";
  for (const SaveOptions& way : EveryWay()) {
    for (int number = 0; number < kDataTypeCount; ++number) {
      const auto dtype = static_cast<DataType>(number);
      SCOPED_TRACE(StrCat(NameOf(*way.format), ' ', dtype));
      const std::vector<NamedTensor> tensors = {{"", To(ctx, RandomBits({3, 5}, dtype))},
                                                {"", To(ctx, RandomBits({}, dtype))},
                                                {"", To(ctx, RandomBits({4, 0}, dtype))}};
      if (Lacks(*way.format, dtype)) {
        LODEN_EXPECT_ERROR(SaveTensors(ctx, path, tensors, way), kInvalidArgument,
                           StrCat("has no dtype ", dtype));
        continue;
      }
      SaveTensors(ctx, path, tensors, way);
      const std::vector<NamedTensor> loaded = LoadTensors(ctx, path);
      EXPECT_EQ(Fingerprints(loaded), Fingerprints(tensors));
      EXPECT_THAT(NamesOf(loaded), testing::ElementsAre("0", "1", "2"));
      EXPECT_EQ(DenseValues(loaded.at(0).tensor).place(), place());
      EXPECT_EQ(Fingerprints(MapTensors(path)), Fingerprints(tensors));
    }
  }
}

TEST_P(RoundTrip, KeepsRandomRaggedAndSparseTensors) {
  const Context ctx(place());
  std::mt19937 random(7);
  for (int trial = 0; trial < 100; ++trial) {
    std::vector<std::vector<int64_t>> lengths(1 + random() % 4);
    int64_t count = random() % 4;
    for (std::vector<int64_t>& level : lengths) {
      for (int64_t i = 0; i < count; ++i) level.push_back(random() % 3);
      count = std::reduce(level.begin(), level.end());
    }
    // Multiples of 8, which in Paddle's records could pass for the sizes of LoD levels.
    std::vector<int64_t> rows(random() % 4);
    for (int64_t& row : rows) row = 8 * (random() % 4);
    const int64_t height = rows.empty() ? 8 * (random() % 2) : 32;
    const std::vector<NamedTensor> tensors = {
        {"ragged", LoDTensor(To(ctx, RandomBits({count, 2}, DataType::kInt8, trial)),
                             LoD::FromLengths(lengths))},
        {"sparse",
         SelectedRows(rows, To(ctx, RandomBits({std::ssize(rows)}, DataType::kInt64)), height)}};
    for (const FileFormat format : {kSafetensors, kPaddle}) {
      std::stringstream stream;
      SaveTensors(ctx, stream, tensors, {.format = format});
      ASSERT_EQ(Fingerprints(LoadTensors(ctx, stream)), Fingerprints(tensors)) << trial;
    }
  }
}

TEST_P(RoundTrip, TakesLargeViewsInPieces) {
  const Context ctx(place());
  const Folder folder;
  const DenseTensor base = To(ctx, RandomBits({3, 301, 401}, DataType::kFloat32));
  const std::vector<NamedTensor> tensors = {{"a", base},
                                            {"b", base.Permute({2, 0, 1})},
                                            {"c", base.Slice(2, 1, 400, 3)},
                                            {"d", base.Select(1, 7).BroadcastTo({99, 3, 401})}};
  for (const SaveOptions& way : EveryWay()) {
    // Also from a Context at another place than the tensors'.
    SaveTensors(way.format == kNpy ? Context() : ctx, folder / "file", tensors, way);
    EXPECT_EQ(Fingerprints(LoadTensors(ctx, folder / "file")), Fingerprints(tensors))
        << NameOf(*way.format);
  }
}

TEST_P(RoundTrip, ReadsBigEndianFortranOrderAsRowMajor) {
  const Context cpu;
  const DenseTensor expected = RandomBits({50, 7, 401}, DataType::kUInt32);
  std::vector<uint32_t> stored = ToVector<uint32_t>(expected.Permute({2, 1, 0}));
  for (uint32_t& word : stored) word = std::byteswap(word);
  const std::string npy =
      NpyFile("{'descr': '>u4', 'fortran_order': True, 'shape': (50, 7, 401), }", Raw(stored));
  for (const std::string& bytes : {npy, ZipFile({{"x.npy", npy}})}) {
    std::istringstream stream(bytes);
    const DenseTensor loaded = TensorFile::Open(stream).ReadDense(Context(place()), 0);
    EXPECT_TRUE(loaded.is_contiguous());
    EXPECT_EQ(Fingerprint(loaded), Fingerprint(expected));
  }
}

TEST(Streams, NeedNotSeek) {
  for (const SaveOptions& way : EveryWay()) {
    const std::vector<NamedTensor> tensors = SampleTensors(*way.format);
    PipeBuffer out;
    std::ostream out_stream(&out);
    SaveTensors(Context(), out_stream, tensors, way);
    PipeBuffer in(out.written());
    std::istream in_stream(&in);
    EXPECT_EQ(Fingerprints(LoadTensors(Context(), in_stream)), Fingerprints(tensors));
  }
}

TEST(Streams, ThatCannotSeekMayBeLongerThanWhatIsHeldInMemory) {
  const std::vector<NamedTensor> tensors = {{"x", RandomBits({17 << 20}, DataType::kUInt8)}};
  PipeBuffer in(Saved(tensors));
  std::istream stream(&in);
  EXPECT_EQ(Fingerprints(LoadTensors(Context(), stream)), Fingerprints(tensors));
}

TEST(Streams, AreReadFromWhereTheyStand) {
  std::istringstream stream("prefix" + Saved(SampleTensors(kNpz), {.format = kNpz}));
  stream.exceptions(std::ios::failbit | std::ios::eofbit);
  stream.ignore(6);
  EXPECT_EQ(Fingerprints(LoadTensors(Context(), stream)), Fingerprints(SampleTensors(kNpz)));
}

TEST(Streams, ThatFailGiveErrors) {
  std::stringstream stream;
  stream.setstate(std::ios::badbit);
  LODEN_EXPECT_ERROR(LoadTensors(Context(), stream), kFailedPrecondition,
                     "the stream: cannot read");
  for (const SaveOptions& way : EveryWay()) {
    LODEN_EXPECT_ERROR(
        SaveTensors(Context(), stream, {{"x", RandomBits({1 << 17}, DataType::kInt8)}}, way),
        kFailedPrecondition, "the stream: cannot write");
  }
}

TEST(ManyTensors, KeepTheirOrder) {
  const Folder folder;
  std::vector<NamedTensor> tensors;
  constexpr int kCount = 1500;
  tensors.reserve(kCount);
  for (int index = 0; index < kCount; ++index) {
    tensors.emplace_back(
        "", RandomBits({index % 300}, index % 2 ? DataType::kInt8 : DataType::kInt64, index));
  }
  const Context ctx(Place(), {.thread_pool = MakeThreadPool(3)});
  for (const SaveOptions& way : EveryWay()) {
    SaveTensors(ctx, folder / "file", tensors, way);
    EXPECT_EQ(Fingerprints(LoadTensors(ctx, folder / "file")), Fingerprints(tensors));
  }
}

TEST(Memory, ALoadOrASaveTakesLittleMoreThanTheData) {
  constexpr size_t kBytes = 8 << 20;
  const Folder folder;
  const DenseTensor zeros = Zeros(Context(), {1024, 2048});
  const auto limited = [](size_t bytes) {
    return Context(Place(),
                   {.allocator = std::make_shared<LimitAllocator>(DefaultAllocator(), bytes)});
  };
  for (const SaveOptions& way : EveryWay()) {
    SaveTensors(limited(kBytes / 10), folder / "file", {{"x", zeros.Transpose()}}, way);
    EXPECT_EQ(LoadTensors(limited(kBytes * 11 / 10), folder / "file").size(), 1);
  }
  const std::string fortran =
      folder.Put("f.npy", NpyFile("{'descr': '<f4', 'fortran_order': True, 'shape': (1024, 2048)}",
                                  std::string(kBytes, '\0')));
  EXPECT_EQ(LoadTensors(limited(kBytes * 11 / 10), fortran).size(), 1);
  EXPECT_THROW(LoadTensors(limited(kBytes / 2), fortran), OutOfMemory);
}

TEST(Meta, GetsShapesAndCannotBeSaved) {
  const Context meta("meta");
  std::stringstream stream(Saved(SampleTensors(kSafetensors)));
  const std::vector<NamedTensor> loaded = LoadTensors(meta, stream);
  EXPECT_EQ(DenseValues(loaded.at(4).tensor).shape(), Shape({5, 2}));
  EXPECT_THROW(Saved(loaded), Error);
}

}  // namespace
}  // namespace loden::test
