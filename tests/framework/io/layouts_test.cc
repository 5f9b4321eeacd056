// The bytes that are written, and the variants that other programs write.

#include <sstream>

#include "loden/tests/framework/io/support.h"

namespace loden::test {
namespace {

using enum FileFormat;
using namespace std::string_literals;
using testing::ElementsAre;

DenseTensor Ints(const std::vector<int32_t>& values) { return FromVector(values); }

std::vector<int32_t> IntsOf(const NamedTensor& named) {
  return ToVector<int32_t>(DenseValues(named.tensor));
}

// Files that people have saved depend on this. A change needs a new version.
TEST(Safetensors, LayoutVersion1) {
  std::string header =
      R"({"__metadata__":{"loden":"{\"tensors\":{)"
      R"(\"g\":{\"height\":9,\"kind\":\"selected_rows\",\"rows\":\"g.rows\"},)"
      R"(\"x\":{\"kind\":\"lod_tensor\",\"lod\":[\"x.lod.0\"]}},\"version\":1}","step":"7"},)"
      R"("x":{"dtype":"I32","shape":[3],"data_offsets":[32,44]},)"
      R"("g":{"dtype":"I32","shape":[1],"data_offsets":[44,48]},)"
      R"("x.lod.0":{"dtype":"I64","shape":[3],"data_offsets":[0,24]},)"
      R"("g.rows":{"dtype":"I64","shape":[1],"data_offsets":[24,32]}})";
  while ((8 + header.size()) % 64 != 0) header += ' ';
  const std::string bytes =
      SafetensorsFile(header, Raw<int64_t>({0, 1, 3, 4}) + Raw<int32_t>({5, 6, 7, 8}));
  const std::vector<NamedTensor> tensors = {
      {"x", LoDTensor(Ints({5, 6, 7}), LoD::FromLengths({{1, 2}}))},
      {"g", SelectedRows({4}, Ints({8}), 9)}};
  EXPECT_EQ(Saved(tensors, {.metadata = {{"step", "7"}}}), bytes);
  EXPECT_EQ(Fingerprints(Loaded(bytes)), Fingerprints(tensors));
  std::istringstream stream(bytes);
  EXPECT_EQ(TensorFile::Open(stream).metadata(), (FileMetadata{{"step", "7"}}));
}

TEST(Safetensors, ExtraTensorsAvoidTheUsersNames) {
  const std::vector<NamedTensor> tensors = {{"x", LoDTensor(Ints({5, 6}), LoD::FromLengths({{2}}))},
                                            {"x.lod.0", FromVector<int64_t>({0, 1, 2})},
                                            {"x.lod.0~1", SelectedRows({1}, Ints({3}), 2)},
                                            {"x.lod.0~1.rows", LoDTensor(Ints({4}), LoD())}};
  EXPECT_EQ(NamesOf(Loaded(Saved(tensors))), NamesOf(tensors));
  EXPECT_EQ(Fingerprints(Loaded(Saved(tensors))), Fingerprints(tensors));
}

TEST(Names, StayAsTheyAre) {
  std::vector<NamedTensor> tensors;
  for (const std::string& name : {"größe/重み 🙂"s, "a\tb\n\"c\""s, "../up"s, "/root"s, "x.npy"s,
                                  "folder/"s, "C:x"s, std::string(5000, 'n')}) {
    tensors.emplace_back(name, Ints({1}));
  }
  EXPECT_EQ(NamesOf(Loaded(Saved(tensors, {.format = kNpz}))), NamesOf(tensors));
  tensors.emplace_back("back\\slash\0nul"s, Ints({1}));
  EXPECT_EQ(NamesOf(Loaded(Saved(tensors))), NamesOf(tensors));
}

TEST(Saving, RefusesWhatWouldBeLostBeforeItWrites) {
  const DenseTensor x = Ints({1});
  const auto refuses = [](const std::vector<NamedTensor>& tensors, const SaveOptions& options,
                          const std::string& cause) {
    std::ostringstream stream;
    LODEN_EXPECT_ERROR(SaveTensors(Context(), stream, tensors, options), kInvalidArgument, cause);
    EXPECT_EQ(stream.str(), "");
  };
  refuses({{"x", x}, {"x", x}}, {}, "two tensors are named 'x'");
  refuses({{"__metadata__", x}}, {}, "is reserved");
  refuses({{"caf\xe9", x}}, {}, "'caf\\xe9' is not UTF-8");
  refuses({{"x", x}}, {.metadata = {{"loden", ""}}}, "is reserved");
  refuses({{"x", x}}, {.metadata = {{"k", "\xed\xa0\x80"}}}, "is not UTF-8");
  refuses({{"x", x}}, {.format = kNpz, .metadata = {{"k", "v"}}}, "has no metadata");
  refuses({{"x", x}}, {.compress = true}, "has no compression");
  refuses({{"a\\b", x}}, {.format = kNpz}, "cannot hold the name");
  refuses({{"x", LoDTensor(x, LoD::FromLengths({{1}}))}}, {.format = kNpy}, "would lose its LoD");
  refuses({{"x", SelectedRows({0}, x, 1)}}, {.format = kNpz}, "would lose its row numbers");
  refuses({}, {.format = kPaddle}, "at least one tensor");
  refuses({}, {.format = kShardIndex}, "can only be read");
  LODEN_EXPECT_ERROR(Saved({{"x", SelectedRows({1}, x, 1)}}), kOutOfRange, "outside the height");
  LODEN_EXPECT_ERROR(SaveTensors(Context(), "x.bin", {}), kInvalidArgument, "x.bin: name a format");
  EXPECT_THAT(Loaded(Saved({})), testing::IsEmpty());
  EXPECT_THAT(Loaded(Saved({}, {.format = kNpz})), testing::IsEmpty());
}

TEST(Npy, ReadsEveryVersionAndSpelling) {
  const std::string data = Raw<int32_t>({1, 2});
  for (const int version : {1, 2, 3}) {
    for (const char* header :
         {"{'descr': '<i4', 'fortran_order': False, 'shape': (2,), }",
          R"({"shape":(2L,1L),"descr":"=i4","fortran_order":True})",
          "{u'descr': u'i4',\r\n 'fortran_order': False, 'shape': ( 1, 2, )}"}) {
      EXPECT_THAT(IntsOf(Loaded(NpyFile(header, data, version)).at(0)), ElementsAre(1, 2))
          << header;
    }
  }
}

TEST(Npy, WritesAnAlignedVersion1Header) {
  std::string header = "{'descr': '<i4', 'fortran_order': False, 'shape': (2,), }";
  header.resize(128 - 11, ' ');
  EXPECT_EQ(Saved({{"", Ints({1, 2})}}, {.format = kNpy}), NpyFile(header, Raw<int32_t>({1, 2})));
}

TEST(Npz, ReadsTheArraysBesideThoseThatItCannot) {
  const std::string good = Saved({{"", Ints({1, 2})}}, {.format = kNpy});
  std::istringstream stream(ZipFile(
      {{"folder/", ""},
       {"__MACOSX/._good.npy", "litter"},
       {"labels.npy", NpyFile("{'descr': '<U1', 'fortran_order': False, 'shape': (1,)}", "abcd")},
       {"notes.txt", "text"},
       {"packed.npy", "....", 12},
       {"good.npy", good}}));
  const Context cpu;
  const TensorFile file = TensorFile::Open(stream);
  EXPECT_EQ(file.tensors().size(), 4);
  EXPECT_THAT(ToVector<int32_t>(file.ReadDense(cpu, file.IndexOf("good"))), ElementsAre(1, 2));
  LODEN_EXPECT_ERROR(file.ReadAll(cpu), kInvalidArgument,
                     "tensor 'labels': the string dtype '<U1'");
  LODEN_EXPECT_ERROR(file.Read(cpu, 1), kInvalidArgument, "not an .npy file");
  LODEN_EXPECT_ERROR(file.Read(cpu, 2), kInvalidArgument, "compression method 12");
  LODEN_EXPECT_ERROR(file.Read(cpu, 4), kOutOfRange, "has 4 tensors");
  LODEN_EXPECT_ERROR(file.IndexOf("bad"), kNotFound, "no tensor 'bad'");
}

TEST(Npz, UsesZip64PastTheCountThatZipHolds) {
  const std::vector<NamedTensor> tensors(65540, {"", Ints({1})});
  const std::string bytes = Saved(tensors, {.format = kNpz});
  EXPECT_NE(bytes.rfind("PK\6\6"), std::string::npos);
  std::istringstream stream(bytes);
  EXPECT_EQ(TensorFile::Open(stream).IndexOf("65539"), 65539);
}

TEST(Paddle, WritesItsRecordsInTheOrderOfTheNames) {
  const std::string body = Raw<int32_t>({0, 4}) + "\x08\x02\x10\x01";
  const std::string bytes = Raw<int32_t>({0}) + Raw<int64_t>({1, 16, 0, 1}) + body +
                            Raw<int32_t>({7}) + Raw<int32_t>({0}) + Raw<int64_t>({1, 4, 9}) + body +
                            Raw<int32_t>({8});
  EXPECT_EQ(Saved({{"w_2", SelectedRows({4}, Ints({8}), 9)},
                   {"w_10", LoDTensor(Ints({7}), LoD::FromLengths({{1}}))}},
                  {.format = kPaddle}),
            bytes);
}

TEST(Paddle, ReadsPackedExtents) {
  const std::string bytes =
      Raw<int32_t>({0, 0, 0, 0, 6}) + "\x12\x02\x02\x01\x08\x02" + Raw<int32_t>({5, 6});
  EXPECT_EQ(Fingerprint(Loaded(bytes).at(0).tensor), Fingerprint(Ints({5, 6}).Reshape({2, 1})));
}

TEST(Paddle, ValuesOutliveALoDThatDoesNotMatch) {
  std::istringstream stream(Raw<int32_t>({0}) + Raw<int64_t>({1, 16, 0, 1}) + Raw<int32_t>({0, 4}) +
                            "\x08\x02\x10\x02" + Raw<int32_t>({5, 6}));
  const TensorFile file = TensorFile::Open(stream);
  EXPECT_THAT(ToVector<int32_t>(file.ReadDense(Context(), 0)), ElementsAre(5, 6));
  LODEN_EXPECT_ERROR(file.ReadLoDTensor(Context(), 0), kInvalidArgument,
                     "ends at row 1, but the values have shape [2]");
}

TEST(Mapping, GivesReadOnlyViewsThatOutliveTheFile) {
  const Folder folder;
  const std::string path = folder / "x.safetensors";
  const std::vector<NamedTensor> tensors = SampleTensors(kSafetensors);
  SaveTensors(Context(), path, tensors);
  std::vector<NamedTensor> mapped = MapTensors(path);
  const auto address = [&](int index) {
    return DenseValues(mapped[index].tensor).UnorderedExtent();
  };
  // The bools lie last, after the bfloat16 values.
  EXPECT_EQ(std::to_address(address(4).end()), address(0).data());
  LODEN_EXPECT_ERROR(DenseValues(mapped[3].tensor).HostWrite<float>(), kFailedPrecondition,
                     "read-only");
  SaveTensors(Context(), path, {});
  EXPECT_EQ(Fingerprints(mapped), Fingerprints(tensors));

  EXPECT_THAT(BytesOf("/proc/self/maps"), testing::HasSubstr(path));
  mapped.clear();
  EXPECT_THAT(BytesOf("/proc/self/maps"), testing::Not(testing::HasSubstr(path)));
}

TEST(Mapping, CopiesWhatCannotBeUsedAsItLies) {
  const Folder folder;
  std::string header =
      R"({"b":{"dtype":"BOOL","shape":[1],"data_offsets":[0,1]},)"
      R"("i":{"dtype":"I32","shape":[1],"data_offsets":[1,5]},"__metadata__":null})";
  header.resize(200, ' ');
  const std::vector<NamedTensor> mapped =
      MapTensors(folder.Put("x", SafetensorsFile(header, "\xff" + Raw<int32_t>({7}))));
  EXPECT_THAT(ToVector<uint8_t>(DenseValues(mapped.at(0).tensor).Reinterpret(DataType::kUInt8)),
              ElementsAre(1));
  EXPECT_THAT(IntsOf(mapped.at(1)), ElementsAre(7));
  EXPECT_TRUE(DenseValues(mapped[1].tensor).storage().read_only());
}

TEST(Mapping, GivesFortranOrderAsStrides) {
  const Folder folder;
  std::string header = "{'descr': '<i4', 'fortran_order': True, 'shape': (2, 3)}";
  header.resize(128 - 11, ' ');
  const NamedTensor mapped =
      MapTensors(folder.Put("x", NpyFile(header, Raw<int32_t>({1, 4, 2, 5, 3, 6})))).at(0);
  EXPECT_EQ(DenseValues(mapped.tensor).strides(), Dims({1, 2}));
  EXPECT_THAT(IntsOf(mapped), ElementsAre(1, 2, 3, 4, 5, 6));
}

class Shards : public testing::Test {
 protected:
  Shards() {
    std::filesystem::create_directories(folder_ / "model/parts");
    SaveTensors(Context(), folder_ / "model/parts/1.safetensors", SampleTensors(kSafetensors));
    SaveTensors(Context(), folder_ / "blob.safetensors", {{"g", Ints({3})}});
    std::filesystem::create_symlink("../blob.safetensors", folder_ / "model/2.safetensors");
  }

  std::string Index(const std::string& entries, const std::string& prefix = "") const {
    return folder_.Put("model/index.json", prefix + R"({"weight_map": {)" + entries + "}}\r\n");
  }

  const Folder folder_;
};

TEST_F(Shards, AreReadByTheirIndex) {
  const std::string path = Index(
      R"("g": "2.safetensors", "e.lod.0": "parts/1.safetensors", "e": "./parts//1.safetensors")",
      "\xef\xbb\xbf");
  for (const std::vector<NamedTensor>& tensors : {LoadTensors(Context(), path), MapTensors(path)}) {
    EXPECT_THAT(NamesOf(tensors), ElementsAre("g", "e"));
    EXPECT_THAT(
        Fingerprints(tensors),
        ElementsAre(Fingerprint(Ints({3})), Fingerprint(SampleTensors(kSafetensors)[4].tensor)));
  }
}

TEST_F(Shards, MustBeInTheFolderAndHoldWhatTheIndexSays) {
  for (const std::string& path : {"../blob.safetensors"s, "parts/../../blob.safetensors"s,
                                  folder_ / "blob.safetensors", "2.safetensors\\u0000x"s, ""s}) {
    LODEN_EXPECT_ERROR(TensorFile::Open(Index(R"("g": ")" + path + '"')), kInvalidArgument,
                       "is not inside the index's folder");
  }
  LODEN_EXPECT_ERROR(TensorFile::Open(Index(R"("h": "2.safetensors")")), kInvalidArgument,
                     "lacks the tensor 'h'");
  LODEN_EXPECT_ERROR(TensorFile::Open(Index(R"("g": "3.safetensors")")), kNotFound,
                     "model/3.safetensors: cannot open");
  LODEN_EXPECT_ERROR(TensorFile::Open(Index(R"("g": "2.safetensors", "g": "2.safetensors")")),
                     kInvalidArgument, "two tensors are named 'g'");
  LODEN_EXPECT_ERROR(Loaded("{}", {.format = kShardIndex}), kInvalidArgument, "needs a path");
}

}  // namespace
}  // namespace loden::test
