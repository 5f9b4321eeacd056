// Finds the paragraphs that are closest to a query. search_index.h does the tensor work.

#include <gflags/gflags.h>
#include <sys/resource.h>

#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <format>
#include <iostream>
#include <set>

#include "loden/tools/examples/program.h"
#include "loden/tools/examples/search_index.h"

DEFINE_string(query, "when can a freed block serve another stream", "What to look for.");
DEFINE_uint32(top, 3, "How many paragraphs to print.");
DEFINE_string(place, "cpu", "Where to compute: cpu, sim:0 or cuda:0.");

namespace loden::examples {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kUsage =
    "Usage: search [--query=TEXT] [--top=K] [--place=cpu|sim:0|cuda:0] [FILE...]\n"
    "Prints the K paragraphs of the UTF-8 files that are closest to the query, best first.\n"
    "Blank lines separate paragraphs. With no files, it searches Loden's own docs.\n";

// Bazel puts the docs in a folder beside the program.
std::vector<fs::path> EnterOwnDocs() {
  const char* runfiles = std::getenv("RUNFILES_DIR");
  fs::current_path((runfiles ? runfiles : fs::canonical("/proc/self/exe") += ".runfiles") /
                   "loden");
  std::set<fs::path> pages(fs::directory_iterator("docs"), {});
  pages.insert("README.md");
  return {pages.begin(), pages.end()};
}

void PrintCosts(const Context& ctx, int64_t words, std::chrono::duration<double> time) {
  rusage process{};
  getrusage(RUSAGE_SELF, &process);
  const TransferCounts copies = CountTransfers();
  std::cout << std::format("{} words in {:.3f} s: {:.0f} words a second\n", words, time.count(),
                           static_cast<double>(words) / time.count())
            << "peak memory: " << FormatBytes(ctx.allocator().Stats().peak_allocated_bytes)
            << " of tensors on " << ctx.place() << ", " << FormatBytes(process.ru_maxrss * 1024)
            << " in the whole process\n"
            << "host-device copies: " << copies.uploads << " up ("
            << FormatBytes(copies.uploaded_bytes) << "), " << copies.downloads << " down ("
            << FormatBytes(copies.downloaded_bytes) << ")\n";
}

void Search(const std::vector<fs::path>& files) {
  LODEN_REQUIRE(FLAGS_top > 0, kInvalidArgument, "--top must be at least 1");
  const Context ctx(FLAGS_place);
  const auto start = std::chrono::steady_clock::now();
  const Corpus corpus(files.empty() ? EnterOwnDocs() : files);
  const auto matches = SearchIndex(ctx, corpus).Search(corpus.Query(FLAGS_query), FLAGS_top);
  const auto time = std::chrono::steady_clock::now() - start;

  std::cout << "query: " << FLAGS_query << "\n\n";
  for (const auto& [paragraph, similarity] : matches) {
    std::cout << std::format("{:.3f}  {}\n{}\n", similarity, corpus.Location(paragraph),
                             corpus.Excerpt(paragraph));
  }
  PrintCosts(ctx, corpus.word_count(), time);
}

}  // namespace
}  // namespace loden::examples

int main(int argc, char** argv) {
  namespace examples = loden::examples;
  return examples::Main("search", examples::kUsage, argc, argv, examples::Search);
}
