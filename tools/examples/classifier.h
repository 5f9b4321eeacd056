#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "loden/loden.h"

namespace loden::examples {

// A sequence of word numbers and a label number for each line.
struct Batch {
  LoDTensor words;
  DenseTensor labels;
};

// Views of `size` lines each, and of the rest.
inline std::vector<Batch> InBatches(const Batch& lines, int64_t size) {
  std::vector<Batch> batches;
  for (int64_t first = 0; first < lines.labels.numel(); first += size) {
    const int64_t end = std::min(first + size, lines.labels.numel());
    batches.push_back(
        {SliceSequences(lines.words, 0, first, end), lines.labels.Slice(0, first, end)});
  }
  return batches;
}

// The loss of some lines and its gradients, each a sum over those lines.
struct Lesson {
  DenseTensor loss;
  DenseTensor dhead;
  SelectedRows dtable;
};

// A line is the mean of its words' vectors, and the head turns that into a score for each label.
// Loden has no autograd, so a step calls each operator's gradient itself.
class Classifier {
 public:
  static constexpr int64_t kWidth = 16;
  static constexpr int64_t kBatchSize = 32;
  static constexpr double kWordRate = 0.3;
  static constexpr double kHeadRate = 0.003;
  static constexpr double kFirstMoment = 0.001;  // Keeps a word's first step in proportion.

  // Word vectors start at zero, so a word that training never meets has no say.
  Classifier(const Context& ctx, int64_t words, const DenseTensor& head)
      : ctx_(ctx),
        table_(Zeros(ctx, {words, kWidth})),
        moments_(Full(ctx, table_.shape(), kFirstMoment)),
        head_(head) {}

  // The head, of [kWidth, labels], starts at random.
  Classifier(const Context& ctx, int64_t words, int64_t labels)
      : Classifier(ctx, words, Scale(ctx, Normal(ctx, {kWidth, labels}, /*seed=*/1), 0.25)) {}

  // Learns from a batch, and returns the sum of its lines' losses. It never waits for a device.
  DenseTensor Step(const Batch& batch) {
    const Lesson lesson = Study(batch);
    Learn(lesson);
    return lesson.loss;
  }

  // A step's two halves, between which several ranks can add up their lessons.
  Lesson Study(const Batch& batch) const {
    const DenseTensor lines = Embed(batch.words);
    const DenseTensor scores = MatMul(ctx_, lines, head_);
    const DenseTensor losses = CrossEntropy(ctx_, scores, batch.labels);

    const DenseTensor dscores = CrossEntropyGrad(ctx_, one_, scores, batch.labels);
    const DenseTensor dlines = MatMul(ctx_, dscores, head_.Transpose());
    return {.loss = Sum(ctx_, losses),
            .dhead = MatMul(ctx_, lines.Transpose(), dscores),
            .dtable = PooledEmbeddingGrad(ctx_, dlines, table_, batch.words, Pool::kMean)};
  }
  void Learn(const Lesson& lesson) {
    head_ = Sub(ctx_, head_, Scale(ctx_, lesson.dhead, kHeadRate));
    // Only the batch's words change.
    SparseAdagrad(ctx_, table_, moments_, lesson.dtable, kWordRate);
  }

  // Each line's likeliest label.
  DenseTensor Predict(const LoDTensor& words) const {
    return ArgMax(ctx_, MatMul(ctx_, Embed(words), head_));
  }

 private:
  DenseTensor Embed(const LoDTensor& words) const {
    return PooledEmbedding(ctx_, table_, words, Pool::kMean).values();
  }

  Context ctx_;
  DenseTensor table_;
  DenseTensor moments_;
  DenseTensor head_;
  DenseTensor one_ = Full(ctx_, {}, 1);
};

}  // namespace loden::examples
