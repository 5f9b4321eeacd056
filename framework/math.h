#pragma once

// The maths that scalar functors call, for float and double, on any back end.
//
// On the host each function is inline and has no branch, or has vector versions, so the loop around
// it vectorises under KERNEL_COPTS. One call of std::exp would leave that loop scalar.
//
// Each states its error in units in the last place (ulp) of the exact result. The bounds cover
// subnormal arguments and results, and hold with or without fused multiply-add. NaN, infinities
// and signed zeros come out as in <cmath>.

#include "loden/framework/math/arithmetic.h"  // IWYU pragma: export
#include "loden/framework/math/basic.h"       // IWYU pragma: export
#include "loden/framework/math/erf.h"         // IWYU pragma: export
#include "loden/framework/math/exp.h"         // IWYU pragma: export
#include "loden/framework/math/libm.h"        // IWYU pragma: export
#include "loden/framework/math/log.h"         // IWYU pragma: export
