// Loden's side of the `classify` case: the example's own training step.

#include <vector>

#include "loden/tools/bench/ours/tensors.h"
#include "loden/tools/examples/classifier.h"

namespace loden::bench {
namespace {

using examples::Classifier;

const Operation kClassify("classify", [](const Arguments& arguments) -> Formulations {
  const LoD lod = LoD::FromOffsets({arguments.Array<int64_t>("offsets")});
  const auto batches = examples::InBatches(
      {{Input(arguments, "ids"), lod}, Input(arguments, "labels")}, Classifier::kBatchSize);
  return {Formulate([batches, ctx = MakeContext(arguments), head = Input(arguments, "head"),
                     words = arguments.Integer("words"), steps = arguments.Integer("steps")] {
    Classifier model(ctx, words, head);
    std::vector<DenseTensor> losses(steps);
    for (int64_t i = 0; i < steps; ++i) losses[i] = model.Step(batches[i % std::ssize(batches)]);
    return Scale(ctx, Stack(ctx, losses), 1.0 / Classifier::kBatchSize);
  })};
});

}  // namespace
}  // namespace loden::bench
