// A program that archive_test.sh builds with pkg-config's flags alone. It names no symbol of the
// stock kernels' library, which must be loaded all the same.

#include <dlpack/dlpack.h>

#include <iostream>

#include "loden/framework/creation.h"
#include "loden/framework/dlpack/dlpack.h"
#include "loden/framework/operators/operator.h"

int main() {
  const loden::DenseTensor x = loden::FromVector<float>({-1, 2});
  const loden::DLPackTensor lent = loden::ToDLPack(x);
  std::cout << "rank " << lent->dl_tensor.ndim << ", "
            << loden::Operator::Get("sequence_pool").name() << '\n';
}
