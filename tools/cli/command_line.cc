#include <algorithm>
#include <charconv>
#include <ostream>

#include "loden/tools/cli/commands.h"

namespace loden::cli {
namespace {

constexpr std::string_view kHelp = R"(Usage: loden inspect [OPTION]... FILE
       loden convert [OPTION]... IN OUT
       loden info [--plugin PATH]...

inspect shows each tensor's name, dtype, shape, LoD and range of values.
  --tsv                 tab-separated columns: tensor, dtype, shape, lod and crc32

convert saves IN's tensors in the format of OUT's extension: .safetensors, .npy, .npz, or for
Paddle .pdiparams or .pdtensor. It refuses to lose a LoD or a dtype unless told to.
  --to FORMAT           OUT's format, whatever its extension
  --tensor NAME         keep only this tensor; may be repeated
  --drop-lod            keep only the values of ragged tensors
  --widen               store a dtype that the format lacks as a wider one
  --compress            deflate an .npz
  --quiet               show no progress or notes

Both tell the input's format from its contents, and take - for standard input.
  --from FORMAT         safetensors, index (of a sharded checkpoint), npy, npz or paddle
  --max-expanded-bytes N
                        how far an .npz may expand (default: 1 GiB, or 100 times its size)

info lists back ends, devices, plugins, the instruction set in use and the operators.
  --plugin PATH         load this plugin too; may be repeated

The exit status is 0 for success, 1 for a failure and 2 for wrong usage.
)";

struct Command {
  std::string_view name;
  int (*run)(const Arguments&, const Console&);
  std::vector<std::string_view> operands;
  std::vector<std::string_view> switches;
  std::vector<std::string_view> options_with_values;
};

Command FindCommand(const std::string& name) {
  const Command commands[] = {
      {"inspect", Inspect, {"FILE"}, {"--tsv"}, {"--from", "--max-expanded-bytes"}},
      {"convert",
       Convert,
       {"IN", "OUT"},
       {"--drop-lod", "--widen", "--compress", "--quiet"},
       {"--from", "--max-expanded-bytes", "--to", "--tensor"}},
      {"info", Info, {}, {}, {"--plugin"}},
  };
  const Command* command = std::ranges::find(commands, name, &Command::name);
  if (command == std::end(commands)) throw UsageError(StrCat("there is no command '", name, "'"));
  return *command;
}

Arguments Parse(const Command& command, std::span<const std::string> words) {
  Arguments arguments;
  bool options_ended = false;
  for (size_t at = 0; at < words.size(); ++at) {
    const std::string& word = words[at];
    const std::string option = word.substr(0, word.find('='));
    if (options_ended || word == "-" || !word.starts_with('-')) {
      arguments.operands.push_back(word);
    } else if (word == "--") {
      options_ended = true;
    } else if (std::ranges::contains(command.switches, word)) {
      arguments.options[word].emplace_back();
    } else if (!std::ranges::contains(command.options_with_values, option)) {
      throw UsageError(StrCat(command.name, " has no option '", word, "'"));
    } else if (option != word) {
      arguments.options[option].push_back(word.substr(option.size() + 1));
    } else if (++at < words.size()) {
      arguments.options[option].push_back(words[at]);
    } else {
      throw UsageError(option + " needs a value");
    }
  }
  const size_t given = arguments.operands.size();
  const size_t wanted = command.operands.size();
  if (given < wanted) throw UsageError(StrCat(command.name, " needs ", command.operands[given]));
  if (given > wanted) throw UsageError("unexpected argument '" + arguments.operands[wanted] + "'");
  return arguments;
}

int Dispatch(std::span<const std::string> words, const Console& console) {
  if (words.empty()) throw UsageError("name a command: inspect, convert or info");
  const std::span options(words.begin(), std::ranges::find(words, "--"));
  if (words[0] == "help" || std::ranges::contains(options, "--help") ||
      std::ranges::contains(options, "-h")) {
    console.out << kHelp;
    return 0;
  }
  const Command command = FindCommand(words[0]);
  return command.run(Parse(command, words.subspan(1)), console);
}

}  // namespace

std::vector<std::string> Arguments::All(const std::string& option) const {
  return Has(option) ? options.at(option) : std::vector<std::string>();
}

std::optional<FileFormat> Arguments::Format(const std::string& option) const {
  using enum FileFormat;
  if (!Has(option)) return std::nullopt;
  const std::string& name = options.at(option).back();
  for (const FileFormat format : {kSafetensors, kShardIndex, kNpy, kNpz, kPaddle}) {
    if (NameOf(format) == name) return format;
  }
  throw UsageError(StrCat(option, ": there is no format '", name, "'"));
}

TensorFile OpenInput(const Arguments& arguments, const Console& console) {
  OpenOptions options = {.format = arguments.Format("--from")};
  for (const std::string& text : arguments.All("--max-expanded-bytes")) {
    const char* last = text.data() + text.size();
    const auto [end, error] =
        std::from_chars(text.data(), last, options.max_expanded_bytes.emplace());
    if (error != std::errc() || end != last) {
      throw UsageError("--max-expanded-bytes takes a number, not '" + text + "'");
    }
  }
  // A mapped tensor may be larger than memory.
  const std::string& path = arguments.operands[0];
  return path == "-" ? TensorFile::Open(console.in, options) : TensorFile::Map(path, options);
}

int Run(std::span<const std::string> words, const Console& console) try {
  const int status = Dispatch(words, console);
  if (!console.out.flush()) throw std::runtime_error("cannot write to standard output");
  return status;
} catch (const UsageError& error) {
  console.err << "loden: " << error.what() << "\nTry 'loden --help'.\n";
  return 2;
} catch (const std::exception& error) {
  console.err << "loden: " << error.what() << '\n';
  return 1;
}

}  // namespace loden::cli
