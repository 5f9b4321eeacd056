#pragma once

#include <algorithm>
#include <random>
#include <vector>

#include "loden/loden.h"
#include "loden/tools/examples/corpus.h"

namespace loden::examples {

// Every word is a random direction, longer the rarer the word is, and a paragraph is the sum of its
// words. Random directions are nearly orthogonal, so paragraphs that share rare words lie close.
class SearchIndex {
 public:
  struct Match {
    size_t paragraph;
    float similarity;
  };

  SearchIndex(const Context& ctx, const Corpus& corpus)
      : ctx_(ctx), table_(To(ctx, WordVectors(corpus))), paragraphs_(Embed(corpus.Words())) {}

  // The `top` paragraphs that are closest to a query of one paragraph, best first.
  std::vector<Match> Search(const LoDTensor& query, size_t top) const {
    const DenseTensor scores = MatMul(ctx_, paragraphs_, Embed(query).Transpose());
    std::vector<Match> matches;
    for (const float score : ToVector<float>(scores)) {  // The first wait for a device is here.
      matches.push_back({matches.size(), score});
    }
    std::ranges::stable_sort(matches, std::greater(), &Match::similarity);
    matches.resize(std::min(top, matches.size()));
    return matches;
  }

 private:
  static constexpr int64_t kWidth = 256;

  // Paragraphs > sentences > words, to one unit vector a paragraph.
  DenseTensor Embed(const LoDTensor& words) const {
    const LoDTensor sentences = PooledEmbedding(ctx_, table_, To(ctx_, words), Pool::kSum);
    const LoDTensor paragraphs = SequencePool(ctx_, sentences, Pool::kSum);
    return L2Normalize(ctx_, paragraphs.values());
  }

  static DenseTensor WordVectors(const Corpus& corpus) {
    const std::vector<float> rarities = corpus.Rarities();
    DenseTensor table = Empty(Context(), {std::ssize(rarities), kWidth});
    std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): runs should repeat.
    float* element = table.HostWrite<float>().data();
    for (const float rarity : rarities) {
      element = std::generate_n(element, kWidth, [&] { return random() % 2 ? rarity : -rarity; });
    }
    return table;
  }

  Context ctx_;
  DenseTensor table_;
  DenseTensor paragraphs_;
};

}  // namespace loden::examples
