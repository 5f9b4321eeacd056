// Learns to label lines of text. classifier.h does the tensor work.

#include <gflags/gflags.h>

#include <format>
#include <iostream>

#include "loden/tools/examples/labelled_text.h"
#include "loden/tools/examples/program.h"
#include "loden/tools/examples/team.h"
#include "loden/tools/examples/text.h"

DEFINE_uint32(epochs, 5, "How many times to go through the lines.");
DEFINE_string(place, "cpu", "Where to compute: cpu, sim:0 or cuda:0.");
DEFINE_bool(print_steps, false, "Print the loss of each step.");

namespace loden::examples {
namespace {

constexpr std::string_view kUsage =
    "Usage: classify [--epochs=N] [--place=cpu|sim:0|cuda:0] [--print_steps] FILE\n"
    "Trains a bag-of-words classifier on a file whose lines are a label, a tab and a text, and\n"
    "reports its accuracy on a fifth of them, which it holds out. Case makes no difference.\n"
    "Under mpirun the ranks share each batch, and rank 0 reports.\n";

std::vector<Batch> Upload(const Context& ctx, const Batch& lines) {
  return InBatches({To(ctx, lines.words), To(ctx, lines.labels)}, Classifier::kBatchSize);
}

void Introduce(const Team& team, const LabelledText& text) {
  for (const std::string& warning : text.warnings) std::cerr << "classify: " << warning << '\n';
  std::cout << std::format("{} labels; training on {} lines, and holding out {}\n",
                           text.labels.size(), text.training.labels.numel(),
                           text.held_out.labels.numel());
  if (team.size() > 1) std::cout << team.size() << " ranks share each batch\n";
}

float MeanLoss(const DenseTensor& sum, const Batch& lines) {
  return ToVector<float>(sum)[0] / static_cast<float>(lines.labels.numel());
}

void Train(const Team& team, Classifier& model, const Batch& lines) {
  const Context& ctx = team.context();
  const std::vector<Batch> batches = Upload(ctx, lines);
  std::vector<Batch> shares;
  shares.reserve(batches.size());
  for (const Batch& batch : batches) shares.push_back(team.ShareOf(batch));

  for (uint32_t epoch = 0; epoch < FLAGS_epochs; ++epoch) {
    DenseTensor total = Zeros(ctx, {});
    for (size_t step = 0; step < batches.size(); ++step) {
      const Lesson lesson = team.AddUp(model.Study(shares[step]));
      model.Learn(lesson);
      total = Add(ctx, total, lesson.loss);
      if (FLAGS_print_steps && team.leads()) {
        std::cout << std::format("step {}: loss {:.7f}\n", step + 1,
                                 MeanLoss(lesson.loss, batches[step]));
      }
    }
    if (!team.leads()) continue;
    const float loss = MeanLoss(total, lines);
    std::cout << std::format("epoch {} of {}: loss {:.3f}\n", epoch + 1, FLAGS_epochs, loss)
              << std::flush;
  }
}

struct Score {
  std::string ToString() const {
    return std::format("{:5.1f}% ({} of {})", 100.0 * right / lines, right, lines);
  }

  int right = 0;
  int lines = 0;
};

void Test(const Context& ctx, const Classifier& model, const LabelledText& text) {
  std::vector<DenseTensor> predictions;
  for (const Batch& batch : Upload(ctx, text.held_out))
    predictions.push_back(model.Predict(batch.words));
  const std::vector<int64_t> predicted = ToVector<int64_t>(Concat(ctx, predictions));
  const std::vector<int64_t> labels = ToVector<int64_t>(text.held_out.labels);

  Score overall;
  std::vector<Score> by_label(text.labels.size());
  for (size_t i = 0; i < labels.size(); ++i) {
    for (Score* score : {&overall, &by_label[labels[i]]}) {
      score->right += predicted[i] == labels[i] ? 1 : 0;
      ++score->lines;
    }
  }
  std::cout << "\naccuracy on held-out lines: " << overall.ToString()
            << "\nalways the commonest label: "
            << Score{by_label[0].lines, overall.lines}.ToString() << "\n\n";
  for (size_t i = 0; i < by_label.size(); ++i) {
    const std::string score = by_label[i].lines > 0 ? by_label[i].ToString() : " none held out";
    std::cout << std::format("{:22}  {}\n", score, Printable(text.labels[i]));
  }
}

void Classify(const std::vector<std::filesystem::path>& files) {
  LODEN_REQUIRE(files.size() == 1, kInvalidArgument, "expected one file, not ", files.size(), '\n',
                kUsage);
  LODEN_REQUIRE(FLAGS_epochs > 0, kInvalidArgument, "--epochs must be at least 1");
  const Team team{Place(FLAGS_place)};
  const LabelledText text = ReadLabelledText(files[0]);
  if (team.leads()) Introduce(team, text);

  Classifier model(team.context(), text.distinct_words, std::ssize(text.labels));
  Train(team, model, text.training);
  if (team.leads()) Test(team.context(), model, text);
}

}  // namespace
}  // namespace loden::examples

int main(int argc, char** argv) {
  namespace examples = loden::examples;
  return examples::Main("classify", examples::kUsage, argc, argv, examples::Classify);
}
