#include <ostream>

#include "loden/tools/cli/commands.h"

namespace loden::cli {
namespace {

// One line that changes on a terminal, and a line for each tenth in a log.
class ProgressLine {
 public:
  explicit ProgressLine(const Console& console) : console_(console) {}
  ~ProgressLine() {
    if (console_.err_is_terminal && shown_ >= 0) console_.err << '\n';
  }

  void Show(uint64_t done, uint64_t total) {
    constexpr uint64_t kLarge = uint64_t{64} << 20;
    if (total < kLarge) return;
    const int percent = done == total ? 100 : static_cast<int>(done / (total / 100 + 1));
    const int step = console_.err_is_terminal ? percent : percent / 10;
    if (std::exchange(shown_, step) == step) return;
    const std::string line = StrCat("converting: ", percent, "% of ", FormatBytes(total));
    console_.err << (console_.err_is_terminal ? '\r' + line : line + '\n') << std::flush;
  }

 private:
  const Console& console_;
  int shown_ = -1;
};

bool HasNames(FileFormat format) {
  return format != FileFormat::kNpy && format != FileFormat::kPaddle;
}

}  // namespace

int Convert(const Arguments& arguments, const Console& console) {
  const std::string& path = arguments.operands[1];
  const std::optional<FileFormat> format =
      arguments.Format("--to").or_else([&] { return FormatOfPath(path); });
  if (!format) throw UsageError("the extension of '" + path + "' names no format: add --to");
  if (path == "-") throw UsageError("OUT must be a path, such as /dev/stdout");
  ConvertOptions options = {.save = {.format = format, .compress = arguments.Has("--compress")},
                            .names = arguments.All("--tensor"),
                            .drop_lod = arguments.Has("--drop-lod"),
                            .widen = arguments.Has("--widen")};

  const TensorFile file = OpenInput(arguments, console);
  const size_t count = options.names.empty() ? file.tensors().size() : options.names.size();
  LODEN_REQUIRE(format != FileFormat::kNpy || count <= 1 || file.format() == FileFormat::kNpy,
                kInvalidArgument, path, ": NumPy would see only the first of ", count,
                " tensors: choose one with --tensor, or write an .npz");
  const bool quiet = arguments.Has("--quiet");
  {
    ProgressLine line(console);
    if (!quiet) options.save.progress = [&](uint64_t done, uint64_t all) { line.Show(done, all); };
    ConvertFile(file, path, options);
  }
  if (!quiet && count > 1 && HasNames(file.format()) && !HasNames(*format)) {
    console.err << "loden: note: " << path << " holds no names; its tensors are in their order\n";
  }
  if (!quiet && !file.metadata().empty() && format != FileFormat::kSafetensors) {
    console.err << "loden: note: " << path << " does not hold the metadata\n";
  }
  return 0;
}

}  // namespace loden::cli
