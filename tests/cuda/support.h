#pragma once

#include <gmock/gmock.h>

#include <vector>

#include "loden/core/cuda/check.h"
#include "loden/framework/creation.h"
#include "loden/tests/kit/errors.h"
#include "loden/tests/memory/support.h"

namespace loden::test {

using Floats = std::vector<float>;
using testing::Each;

// Runs a test on cuda:0, or skips it.
class OnCuda : public testing::Test {
 protected:
  void SetUp() override {
    if (Place::AllOf("cuda").empty()) GTEST_SKIP() << "this machine has no CUDA device";
    ctx_ = Context("cuda:0").WithNewStream();
  }

  Place place() const { return ctx_.place(); }

  Context ctx_;
};

// Makes a missing wait show.
inline void Delay(const Stream& stream) {
  stream.Enqueue([] { std::this_thread::sleep_for(std::chrono::milliseconds(20)); });
}

}  // namespace loden::test
