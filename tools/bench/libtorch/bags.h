#pragma once

#include <ATen/core/Tensor.h>

#include <optional>
#include <string>

#include "loden/tools/bench/harness/arguments.h"

namespace loden::bench {

// A case as a pooled look-up, the form in which libtorch and FBGEMM are fastest. What follows from
// the offsets alone is worked out here, outside the timed call.
struct Bags {
  enum Mode : uint8_t { kSum, kMean, kMax };

  static Bags ForEmbedding(const Arguments& arguments);

  // The rows are their own table, and the ids count from zero, in 32 bits to save bandwidth.
  static Bags ForSequencePool(const Arguments& arguments, const std::string& rows = "x");

  // Each row of the result is a sum of those `rows` that the case's `sources` and `bounds` name.
  static Bags ForMove(const Arguments& arguments, const std::string& rows = "x");

  int64_t count() const { return offsets.size(0) - 1; }
  at::Tensor Lengths() const;
  // Each id's bag.
  at::Tensor Segments() const;
  bool HasOneIdEach() const;

  // The column of factors that turns sums into the "sqrt" mode's results.
  at::Tensor SqrtScales() const;

  // embedding_bag, with `rows` as the table.
  at::Tensor Pool(const at::Tensor& rows, Mode how = kSum,
                  const std::optional<at::Tensor>& weights = std::nullopt) const;

  std::string mode;
  at::Tensor table;
  at::Tensor ids;
  at::Tensor offsets;  // Of the type of `ids`, and one more than there are bags.
};

}  // namespace loden::bench
