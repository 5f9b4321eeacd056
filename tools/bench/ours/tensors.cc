#include "loden/tools/bench/ours/tensors.h"

namespace loden::bench {

Context MakeContext(const Arguments& arguments) {
  return Context(Place(arguments.Text("place")),
                 {.thread_pool = MakeThreadPool(static_cast<int>(arguments.Integer("threads")))});
}

Result Describe(const DenseTensor& tensor) {
  return {{tensor.shape().begin(), tensor.shape().end()}, ToVector<float>(tensor)};
}

}  // namespace loden::bench
