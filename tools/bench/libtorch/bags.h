#pragma once

#include <ATen/core/Tensor.h>

#include <string>

#include "loden/tools/bench/harness/arguments.h"

namespace loden::bench {

// A pooling case as a pooled look-up, the form in which libtorch and FBGEMM are fastest. What
// follows from the offsets alone is worked out here, outside the timed call.
struct Bags {
  static Bags ForEmbedding(const Arguments& arguments);

  // The rows are their own table, and the ids count from zero, in 32 bits to save bandwidth.
  static Bags ForSequencePool(const Arguments& arguments);

  at::Tensor Lengths() const;

  // The column of factors that turns sums into the "sqrt" mode's results.
  at::Tensor SqrtScales() const;

  std::string mode;
  at::Tensor table;
  at::Tensor ids;
  at::Tensor offsets;  // Of the type of `ids`, and one more than there are bags.
};

}  // namespace loden::bench
