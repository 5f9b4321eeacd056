#pragma once

#include "loden/kernels/dense/stock_reducers.h"
#include "loden/kernels/sequence/pool.h"

namespace loden {

// What a pooling mode divides its sum by.
inline Divisor DivisorOf(Pool mode) {
  return mode == Pool::kMean   ? Divisor::kCount
         : mode == Pool::kSqrt ? Divisor::kRootOfCount
                               : Divisor::kOne;
}

}  // namespace loden
