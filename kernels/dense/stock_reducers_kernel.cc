#include "loden/kernels/dense/stock_reducers.h"

namespace loden::inline LODEN_BUILD_KIND {

LODEN_STOCK_REDUCTIONS(template)

}  // namespace loden::inline LODEN_BUILD_KIND
