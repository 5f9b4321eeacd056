// The two faults that object_code_test.cc exists to find.

#include <cstdint>

#include "loden/framework/patterns/vectorized.h"

namespace loden::test {

// Each step needs the one before, so the loop stays scalar.
void RunningTotal(float* data, int64_t count) {
  RunVectorized([=](auto /*bytes*/) {
    for (int64_t i = 1; i < count; ++i) data[i] += data[i - 1];
  });
}

#ifdef __x86_64__
__attribute__((target("avx2"))) void LeaksAvx(float* data) { *data *= 3; }
#endif

}  // namespace loden::test
