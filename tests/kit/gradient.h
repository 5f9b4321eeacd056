#pragma once

#include <gtest/gtest.h>

#include <cstdint>

#include "loden/tests/kit/subject.h"

namespace loden::test {

struct GradientOptions {
  // Of the central differences. No kink may be this near to an input.
  double step = 1e-6;
  // Relative to a derivative's size, or to 1 if that is larger.
  double tolerance = 1e-6;
  // Of a larger input, this many are tried, spread evenly.
  int64_t max_elements = 128;
};

// Whether `backward` gives the derivatives that central differences of `forward` do.
//
// The floating-point `inputs` are float64 tensors, dense or ragged; indices and attributes may be
// among them. `backward` takes a random gradient for each floating-point output, of that output's
// kind, and then the inputs. It returns the gradients of the first floating-point inputs, in order;
// one may be a SelectedRows.
//
//   EXPECT_TRUE(MatchesNumericGradient(ctx(), "gelu", "gelu_grad", {x}));
testing::AssertionResult MatchesNumericGradient(const Context& ctx, const Subject& forward,
                                                const Subject& backward, const Values& inputs,
                                                const GradientOptions& options = {});

}  // namespace loden::test
