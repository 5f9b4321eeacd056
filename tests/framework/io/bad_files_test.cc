// Cut-off, inconsistent and unsupported files get errors that name the file and the cause.

#include <random>
#include <sstream>

#include "loden/tests/framework/io/support.h"

namespace loden::test {
namespace {

using enum FileFormat;
using testing::HasSubstr;

std::string ErrorOf(const std::string& bytes, const OpenOptions& options = {}) try {
  Loaded(bytes, options);
  return "no error";
} catch (const Error& error) {
  EXPECT_THAT(error.what(), testing::StartsWith("the stream: "));
  EXPECT_NE(error.code(), ErrorCode::kOutOfMemory);
  return error.what();
}

TEST(BadFiles, SayThatTheyAreCutOffWhereverThatIs) {
  for (const FileFormat format : kWritableFormats) {
    for (const NamedTensor& tensor : SampleTensors(format)) {
      const std::string whole = Saved({tensor}, {.format = format});
      for (size_t length = 0; length < whole.size(); ++length) {
        ASSERT_THAT(ErrorOf(whole.substr(0, length)), HasSubstr("cut off"))
            << NameOf(format) << ' ' << tensor.name << " at " << length << " of " << whole.size();
      }
    }
  }
}

TEST(BadFiles, AreNamed) {
  const Folder folder;
  const std::string whole = Saved(SampleTensors(kSafetensors));
  const std::string path = folder.Put("x.safetensors", whole);
  const TensorFile opened =
      TensorFile::Open(folder.Put("big", Saved({{"x", RandomBits({9999}, DataType::kInt8)}})));
  std::filesystem::resize_file(folder / "big", 5000);
  LODEN_EXPECT_ERROR(opened.ReadAll(Context()), kInvalidArgument,
                     "big: tensor 'x': the file was cut off");
  std::filesystem::resize_file(path, whole.size() - 1);
  LODEN_EXPECT_ERROR(MapTensors(path), kInvalidArgument, path + ": the file is cut off");
  LODEN_EXPECT_ERROR(MapTensors(folder / "none"), kNotFound, "none: cannot open");
  LODEN_EXPECT_ERROR(MapTensors(folder / ""), kInvalidArgument, "is a folder");
}

TEST(BadFiles, OfOtherKindsAreRecognised) {
  EXPECT_THAT(ErrorOf("version https://git-lfs.github.com/spec/v1\n"),
              HasSubstr("Git LFS pointer"));
  EXPECT_THAT(ErrorOf("\x80\x04\x95 and so on"), HasSubstr("Python pickle"));
  EXPECT_THAT(ErrorOf("<!DOCTYPE html>"), HasSubstr("is not a safetensors, .npy"));
}

std::string Entry(std::string_view name, std::string_view dtype, std::string_view shape,
                  std::string_view offsets) {
  return StrCat('"', name, R"(":{"dtype":")", dtype, R"(","shape":[)", shape,
                R"(],"data_offsets":[)", offsets, "]}");
}

TEST(BadFiles, Safetensors) {
  const std::string a = Entry("a", "I32", "2", "0,8");
  const std::pair<std::string, std::string> cases[] = {
      {"\"a\":", "not a JSON object"},
      {"\"a\xff\":1", "UTF-8"},
      {R"("a":{"dtype":"I32","data_offsets":[0,8]})", "shape is missing"},
      {Entry("a", "I32", "3", "0,8"), "takes 12 bytes, but its offsets span 8"},
      {Entry("a", "I32", "-2", "0,8"), "negative extent"},
      {Entry("a", "I32", "2.0", "0,8"), "an extent cannot be"},
      {Entry("a", "I32", "4294967296,4294967296", "0,8"), "overflows"},
      {Entry("a", "I64", "2305843009213693953", "0,8"), "overflows"},
      {Entry("a", "I8", "1000000000000", "0,1000000000000"), "cut off"},
      {Entry("a", "I32", "2", "8,0"), "before its start"},
      {Entry("a", "I32", "2", "0,8,9"), "two numbers"},
      {Entry("a", "I32", "1", "4,8"), "after a gap"},
      {Entry("a", "I32", "1", "0,4"), "4 bytes follow the last tensor"},
      {a + ',' + Entry("b", "I32", "2", "0,8"), "overlaps"},
      {a + ',' + Entry("a", "I32", "0", "8,8"), "two tensors are named 'a'"},
      {Entry("a", "F8_E8M0", "8", "0,8"), "the dtype 'F8_E8M0' is not supported"},
      {Entry("a", "I32", "2,1,1,1,1,1,1,1,1,1", "0,8"), "rank 10 is above the limit"},
      {a + R"(,"__metadata__":{"step":7})", "metadata cannot be '7'"},
  };
  for (const auto& [entries, cause] : cases) {
    EXPECT_THAT(ErrorOf(SafetensorsFile('{' + entries + '}', "12345678")), HasSubstr(cause));
  }
  EXPECT_THAT(ErrorOf(Raw<uint64_t>({100'000'001}) + '{'),
              HasSubstr("above the limit of 100000000"));
}

TEST(BadFiles, SafetensorsLayouts) {
  const auto error_of = [](std::string layout, const std::vector<int64_t>& list = {0, 2}) {
    for (size_t at = 0; (at = layout.find('\'', at)) != std::string::npos;)
      layout.replace(at, 1, "\\\"");
    return ErrorOf(SafetensorsFile(
        StrCat(R"({"__metadata__":{"loden":")", layout, "\"},", Entry("l", "I64", "2", "0,16"), ',',
               Entry("x", "I8", "2", "16,18"), '}'),
        Raw(list) + "12"));
  };
  const auto with = [](const std::string& entry) {
    return "{'version':1,'tensors':{" + entry + "}}";
  };
  const std::string ragged = with("'x':{'kind':'lod_tensor','lod':['l']}");
  const std::string sparse = with("'x':{'kind':'selected_rows','rows':'l','height':3}");
  EXPECT_EQ(error_of(ragged), "no error");
  EXPECT_EQ(error_of(sparse), "no error");
  EXPECT_THAT(error_of("{'version':2}"), HasSubstr("layout version 2 is not supported"));
  EXPECT_THAT(error_of("{'tensors':{}}"), HasSubstr("version is missing"));
  EXPECT_THAT(error_of(with("'x':{'kind':'other'}")), HasSubstr("the kind 'other'"));
  EXPECT_THAT(error_of(with("'y':{}")), HasSubstr("'y' is not in the file"));
  EXPECT_THAT(error_of(with("'x':{'kind':'lod_tensor','lod':['l','l']}")), HasSubstr("used twice"));
  EXPECT_THAT(error_of(with("'l':{'kind':'lod_tensor','lod':['x']}")), HasSubstr("list of int64"));
  EXPECT_THAT(error_of(ragged, {0, -1}), HasSubstr("LoD level 0, position 1"));
  EXPECT_THAT(error_of(ragged, {0, 3}), HasSubstr("ends at row 3"));
  EXPECT_THAT(error_of(sparse, {0, 3}), HasSubstr("row 3, at position 1, is outside the height"));
}

TEST(BadFiles, Npy) {
  const auto header = [](std::string_view descr, std::string_view shape) {
    return StrCat("{'descr': ", descr, ", 'fortran_order': False, 'shape': ", shape, '}');
  };
  const std::pair<std::string, std::string> cases[] = {
      {header("'|O'", "(1,)"), "the object dtype '|O'"},
      {header("'<f16'", "(1,)"), "dtype '<f16' is not supported"},
      {header("'<M8[ns]'", "(1,)"), "the time dtype"},
      {header("[('a', '<i4')]", "(1,)"), "structured dtype"},
      {header("'<i4'", "(-1,)"), "negative extent"},
      {header("'<i4'", "(1000000000000,)"), "cut off"},
      {header("'<i4'", "(99999999999999999999,)"), "needs a 64-bit integer"},
      {header("'<i4'", "(1,1,1,1,1,1,1,1,1,1)"), "rank 10"},
      {header("'<i4'", "(1,), 'extra': 1"), "unknown key 'extra'"},
      {header("'<i4'", "(1,)") + "x", "needs its end"},
      {"{'descr': '<i4', 'shape': (1,)}", "once each"},
      {"{'descr", "needs a string"},
  };
  for (const auto& [text, cause] : cases)
    EXPECT_THAT(ErrorOf(NpyFile(text, "1234")), HasSubstr(cause));
  EXPECT_THAT(ErrorOf(NpyFile(header("'<i4'", "()"), "1234", 4)), HasSubstr("version 4.0"));
  EXPECT_THAT(ErrorOf(NpyFile(header("'<i4'", "()"), "1234 and more text")),
              HasSubstr("signature"));
  EXPECT_THAT(ErrorOf(NpyFile(std::string(1 << 20, ' '), "", 2)), HasSubstr("above the limit"));
}

TEST(BadFiles, Npz) {
  const std::string npy = Saved({{"", FromVector<int32_t>({1, 2})}}, {.format = kNpy});
  EXPECT_THAT(ErrorOf(ZipFile({{"a.npy", npy}, {"a.npy", npy}})), HasSubstr("two tensors"));
  EXPECT_THAT(ErrorOf(ZipFile({{"a.npy", npy + "x"}})), HasSubstr("the member has 9"));
  EXPECT_THAT(ErrorOf(ZipFile({{"a.npy", npy, 0, 9999}})), HasSubstr("cannot expand to 9999"));
  EXPECT_THAT(ErrorOf(ZipFile({{"a.npy", npy, 8, 1 << 30}})), HasSubstr("cannot expand"));
  EXPECT_THAT(ErrorOf(ZipFile({{"a.npy", npy, 8}})), HasSubstr("compressed data is damaged"));
  EXPECT_THAT(ErrorOf(ZipFile({{"a.npy", std::string(2 << 20, 'x'), 8, (1 << 30) + 1}})),
              HasSubstr("above the limit of 1073741824"));
  EXPECT_THAT(ErrorOf(ZipFile({{"a.npy", npy}}), {.max_expanded_bytes = npy.size() - 1}),
              HasSubstr("the archive expands to 136 bytes"));

  // Both entries of the directory are made to name the long member.
  std::string shared = ZipFile({{"a.npy", std::string(999, 'x')}, {"a.npy", ""}});
  const size_t first = shared.find("PK\1\2");
  const size_t second = shared.rfind("PK\1\2");
  shared.replace(second, second - first, shared.substr(first, second - first));
  EXPECT_THAT(ErrorOf(shared), HasSubstr("members overlap"));
}

TEST(BadFiles, NpzDamageIsFoundInEveryWayOfReading) {
  for (const bool compress : {false, true}) {
    for (const int64_t bytes : {4000, 1'500'000}) {
      std::string file = Saved({{"x", RandomBits({bytes}, DataType::kUInt8)}},
                               {.format = kNpz, .compress = compress});
      file[file.size() / 2] ^= 1;
      EXPECT_THAT(ErrorOf(file), HasSubstr("damaged")) << compress << ' ' << bytes;
    }
  }
}

TEST(BadFiles, Paddle) {
  const auto dense = [](const std::string& description) {
    return Raw<int32_t>({0, 0, 0, 0, static_cast<int32_t>(description.size())}) + description +
           "1234";
  };
  EXPECT_EQ(ErrorOf(dense("\x08\x02\x10\x01")), "no error");
  EXPECT_THAT(ErrorOf(dense("\x08\x19\x10\x01")), HasSubstr("dtype number 25"));
  EXPECT_THAT(ErrorOf(dense("\x10\x01")), HasSubstr("no dtype"));
  EXPECT_THAT(ErrorOf(dense("\x08\x02\x10\xff")), HasSubstr("does not end"));
  EXPECT_THAT(ErrorOf(dense("\x08\x02\x12\x7f")), HasSubstr("field 2"));
  EXPECT_THAT(ErrorOf(dense("\x08\x02\x10" + std::string(9, '\xff') + '\1')),
              HasSubstr("negative"));
  EXPECT_THAT(ErrorOf(dense(std::string(2000, '\x08'))), HasSubstr("above the limit"));
  EXPECT_THAT(ErrorOf(Raw<int32_t>({1, 0, 0}), {.format = kPaddle}), HasSubstr("version 1"));
  EXPECT_THAT(ErrorOf(Raw<int32_t>({0, 6}) + "\x08\x02\x10\x01\x10\x01"), HasSubstr("2017"));
}

TEST(BadFiles, WithRandomChangesGiveOnlyErrors) {
  std::mt19937 random(3);
  int tensors_read = 0;
  int refused = 0;
  for (const FileFormat format : kWritableFormats) {
    const std::string whole =
        Saved(SampleTensors(format), {.format = format, .compress = format == kNpz});
    for (int trial = 0; trial < 500; ++trial) {
      std::string bytes = whole;
      for (int change = 0; change <= trial % 3; ++change) {
        bytes[random() % bytes.size()] =
            static_cast<char>(trial % 2 ? random() : '0' + random() % 10);
      }
      try {
        std::istringstream stream(bytes);
        tensors_read += ReadWhatCanBeRead(TensorFile::Open(stream, {.format = format}));
      } catch (const Error& error) {
        ASSERT_NE(error.code(), ErrorCode::kOutOfMemory);
        ++refused;
      }
    }
  }
  EXPECT_GT(tensors_read, 100);
  EXPECT_GT(refused, 100);
}

}  // namespace
}  // namespace loden::test
