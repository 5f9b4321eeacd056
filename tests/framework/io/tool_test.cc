// The command-line tool, and through it the files that other programs wrote.

#include <map>
#include <sstream>

#include "loden/tests/framework/io/support.h"
#include "loden/tools/cli/commands.h"

namespace loden::test {
namespace {

using testing::HasSubstr;

constexpr std::string_view kHeader = "tensor\tdtype\tshape\tlod\tcrc32\n";

struct Outcome {
  int status;
  std::string out;
  std::string err;
};

Outcome Tool(const std::vector<std::string>& words, const std::string& input = "") {
  std::istringstream in(input);
  std::ostringstream out;
  std::ostringstream err;
  const int status = cli::Run(words, {in, out, err});
  return {status, out.str(), err.str()};
}

void ExpectFailure(const std::vector<std::string>& words, int status, const std::string& cause) {
  const Outcome outcome = Tool(words);
  EXPECT_EQ(outcome.status, status) << cause;
  EXPECT_THAT(outcome.err, HasSubstr(cause));
  EXPECT_EQ(outcome.out, "");
}

// Each file's rows of expected.tsv, without the names that a .pdiparams file does not hold.
std::map<std::string, std::string> ExpectedRows(const std::string& folder) {
  std::map<std::string, std::string> rows;
  std::istringstream table(BytesOf(folder + "/expected.tsv"));
  std::string line;
  for (std::getline(table, line); std::getline(table, line);) {
    const size_t tab = line.find('\t');
    const std::string file = line.substr(0, tab);
    line.erase(0, tab + 1);
    if (file.ends_with(".pdiparams")) line.erase(line.find(':'), line.find('\t') - line.find(':'));
    rows[StrCat(folder, '/', file)] += line + '\n';
  }
  return rows;
}

TEST(RealFiles, HoldWhatIsExpected) {
  const char* data = std::getenv("LODEN_TEST_DATA");
  if (data == nullptr) GTEST_SKIP() << "LODEN_TEST_DATA is not set";
  std::map<std::string, std::string> expected = ExpectedRows(data);
  ASSERT_GT(expected.size(), 30);
  expected[std::string(data) + "/safetensors/iree_empty.safetensors"] = "";
  const Folder folder;
  for (const auto& [path, rows] : expected) {
    SCOPED_TRACE(path);
    if (const size_t refuse = rows.find("refuse: "); refuse != std::string::npos) {
      const size_t start = refuse + std::string_view("refuse: ").size();
      const std::string first_word = rows.substr(start, rows.find(' ', start) - start);
      ExpectFailure({"inspect", "--tsv", path}, 1, path + ": ");
      ExpectFailure({"inspect", "--tsv", path}, 1, ' ' + first_word);
      continue;
    }
    // Mapped, copied from a stream, and after it is written again in its own format.
    const std::string format(NameOf(TensorFile::Open(path).format()));
    EXPECT_EQ(Tool({"inspect", "--tsv", path}).out, StrCat(kHeader, rows));
    EXPECT_EQ(Tool({"inspect", "--tsv", "-"}, BytesOf(path)).out, StrCat(kHeader, rows));
    std::filesystem::remove(folder / "copy");
    if (path.ends_with("lod_2018_tensor.save")) {
      ExpectFailure({"convert", path, folder / "copy", "--to", format}, 1, "ends at row 3");
      continue;
    }
    EXPECT_EQ(Tool({"convert", path, folder / "copy", "--to", format}).err, "");
    EXPECT_EQ(Tool({"inspect", "--tsv", folder / "copy"}).out, StrCat(kHeader, rows));
    if (format == "paddle") {
      EXPECT_EQ(BytesOf(folder / "copy"), BytesOf(path));
    }
  }
}

TEST(Inspect, PrintsTabSeparatedRowsWithEscapedNames) {
  const DenseTensor digits = FromVector<uint8_t>({'1', '2', '3', '4', '5', '6', '7', '8', '9'});
  const std::string file = Saved({{"b\t\\\n\x1b\xc2\x9b"
                                   "é",
                                   digits.Reshape({3, 3})},
                                  {"a", LoDTensor(digits, LoD::FromLengths({{2}, {4, 5}}))}});
  EXPECT_EQ(Tool({"inspect", "-", "--tsv"}, file).out,
            StrCat(kHeader, "a\tuint8\t9\t[[0,2],[0,4,9]]\tcbf43926\n", R"(b\t\\\n\x1b\xc2\x9bé)",
                   "\tuint8\t3x3\t-\tcbf43926\n"));
}

TEST(Inspect, SummarisesEachTensor) {
  constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
  const DenseTensor floats = FromVector<float>({kNan, -0.1F, 2.5F});
  const std::string file =
      Saved({{"big", FromVector<int64_t>({INT64_MAX}, {})},
             {"complex", FromVector<Complex64>({{3, 4}})},
             {"empty", floats.Slice(0, 0, 0)},
             {"nan", floats.Slice(0, 0, 1)},
             {"ragged", LoDTensor(floats, LoD::FromLengths({{2}, {1, 2}}))},
             {"sparse", SelectedRows({1, 5}, FromVector<int8_t>({65, -1}), 9)}});
  EXPECT_EQ(Tool({"inspect", "-"}, file).out,
            "tensor   dtype      shape   lod                        range\n"
            "big      int64      scalar  -                          "
            "9223372036854775807 to 9223372036854775807\n"
            "complex  complex64  1       -                          magnitude 5 to 5\n"
            "empty    float32    0       -                          -\n"
            "nan      float32    1       -                          all NaN\n"
            "ragged   float32    3       1 > 2 > 3 rows, longest 2  -0.1 to 2.5, 1 NaN\n"
            "sparse   int8       2       2 selected rows of 9       -1 to 65\n");
}

TEST(Inspect, ShowsWhatItCanAndThenFails) {
  const std::string npy = Saved({{"", FromVector<int8_t>({1})}}, {.format = FileFormat::kNpy});
  const Outcome outcome = Tool({"inspect", "-"}, ZipFile({{"notes", ""}, {"good.npy", npy}}));
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.out, HasSubstr("good"));
  EXPECT_THAT(outcome.err, HasSubstr("tensor 'notes'"));
}

TEST(Convert, KeepsEverythingThroughPaddleAndInPlace) {
  const Folder folder;
  std::vector<NamedTensor> tensors = SampleTensors(FileFormat::kSafetensors);
  const std::string in = folder.Put("in.safetensors", Saved(tensors, {.metadata = {{"k", "v"}}}));
  EXPECT_EQ(Tool({"convert", in, in}).status, 0);
  EXPECT_EQ(TensorFile::Open(in).metadata(), (FileMetadata{{"k", "v"}}));
  const Outcome outcome = Tool({"convert", in, folder / "out.PDIPARAMS"});
  EXPECT_THAT(outcome.err, testing::AllOf(HasSubstr("no names"), HasSubstr("metadata")));
  EXPECT_EQ(Fingerprints(MapTensors(folder / "out.PDIPARAMS")), Fingerprints(tensors));
}

TEST(Convert, LosesALoDOrADtypeOnlyWhenToldTo) {
  const Folder folder;
  const std::vector<NamedTensor> tensors = SampleTensors(FileFormat::kSafetensors);
  const std::string in = folder.Put("in.safetensors", Saved(tensors));
  const std::string out = folder / "out.npz";
  ExpectFailure({"convert", in, out, "--tensor=e", "--widen"}, 1,
                "tensor 'e': the npz format would lose its LoD");
  ExpectFailure({"convert", in, out, "--tensor=e", "--drop-lod"}, 1, "has no dtype bfloat16");
  ExpectFailure({"convert", in, out, "--widen", "--drop-lod"}, 1, "would lose its row numbers");
  ExpectFailure({"convert", in, folder / "out.npy"}, 1, "only the first of 6");
  ExpectFailure({"convert", in, out, "--tensor", "z"}, 1, "no tensor 'z'");
  EXPECT_THAT(folder.Names(), testing::ElementsAre("in.safetensors"));

  EXPECT_EQ(Tool({"convert", in, out, "--tensor=e", "--widen", "--drop-lod", "--compress"}).status,
            0);
  EXPECT_THAT(Fingerprints(MapTensors(out)),
              testing::ElementsAre(Fingerprint(
                  Cast(Context(), DenseValues(tensors[4].tensor), DataType::kFloat32))));
}

TEST(Convert, ShowsProgressOnLargeFiles) {
  const Folder folder;
  const std::string in = folder.Put(
      "in.npy", NpyFile("{'descr': '|u1', 'fortran_order': False, 'shape': (67108864,)}"));
  std::filesystem::resize_file(in, std::filesystem::file_size(in) + (64 << 20));
  EXPECT_THAT(Tool({"convert", in, folder / "out.safetensors"}).err,
              testing::MatchesRegex("converting: [45].% of 64.* MiB\nconverting: 100% of .*\n"));
  EXPECT_EQ(Tool({"convert", "--quiet", in, folder / "out.npz"}).err, "");
}

TEST(Info, ListsWhatIsThere) {
  const Outcome outcome = Tool({"info"});
  EXPECT_EQ(outcome.status, 0);
  for (const char* text :
       {"instruction set: ", "  cpu: cpu\n", "  sim: sim:0, sim:1", "plugins:", "  copy("}) {
    EXPECT_THAT(outcome.out, HasSubstr(text));
  }
  ExpectFailure({"info", "--plugin", "absent.so"}, 1, "cannot load the plugin");
}

TEST(CommandLine, HasHelpAndTheUsualStatuses) {
  for (const Outcome& outcome : {Tool({"--help"}), Tool({"convert", "-h"})}) {
    EXPECT_EQ(outcome.status, 0);
    EXPECT_THAT(outcome.out, testing::StartsWith("Usage: loden inspect"));
  }
  ExpectFailure({}, 2, "name a command");
  ExpectFailure({"show"}, 2, "no command 'show'");
  ExpectFailure({"inspect"}, 2, "needs FILE");
  ExpectFailure({"inspect", "a", "b"}, 2, "unexpected argument 'b'");
  ExpectFailure({"inspect", "--widen", "a"}, 2, "no option '--widen'");
  ExpectFailure({"inspect", "a", "--from"}, 2, "needs a value");
  ExpectFailure({"inspect", "a", "--from=zip"}, 2, "no format 'zip'");
  ExpectFailure({"inspect", "a", "--max-expanded-bytes=1G"}, 2, "takes a number");
  ExpectFailure({"convert", "a", "b.bin"}, 2, "names no format");
  ExpectFailure({"inspect", "--", "--help"}, 1, "--help: cannot open");
}

}  // namespace
}  // namespace loden::test
