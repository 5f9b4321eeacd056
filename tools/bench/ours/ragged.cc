// Loden's side of the `ragged` suite.

#include <algorithm>
#include <string>

#include "loden/tools/bench/ours/tensors.h"

namespace loden::bench {
namespace {

LoDTensor RaggedInput(const Arguments& arguments, const std::string& name) {
  return LoDTensor(Input(arguments, name), LoD::FromOffsets({arguments.Array<int64_t>("offsets")}));
}

Pool Mode(const Arguments& arguments) {
  const auto names = EnumNames(Pool());
  return static_cast<Pool>(std::ranges::find(names, arguments.Text("mode")) - names.begin());
}

const Operation kSequencePool("sequence_pool", [](const Arguments& arguments) -> Formulations {
  const Context ctx = MakeContext(arguments);
  const LoDTensor x = RaggedInput(arguments, "x");
  return {Formulate([=, mode = Mode(arguments)] { return SequencePool(ctx, x, mode); })};
});

const Operation kEmbedding("embedding", [](const Arguments& arguments) -> Formulations {
  const Context ctx = MakeContext(arguments);
  const DenseTensor table = Input(arguments, "table");
  const LoDTensor ids = RaggedInput(arguments, "ids");
  return {Formulate([=] { return Embedding(ctx, table, ids); })};
});

const Operation kPooledEmbedding("pooled_embedding",
                                 [](const Arguments& arguments) -> Formulations {
                                   const Context ctx = MakeContext(arguments);
                                   const DenseTensor table = Input(arguments, "table");
                                   const LoDTensor ids = RaggedInput(arguments, "ids");
                                   return {Formulate([=, mode = Mode(arguments)] {
                                     return PooledEmbedding(ctx, table, ids, mode);
                                   })};
                                 });

}  // namespace
}  // namespace loden::bench
