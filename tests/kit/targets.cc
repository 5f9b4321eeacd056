#include "loden/tests/kit/targets.h"

#include "loden/core/error.h"

namespace loden::test {

void OnEveryTarget::SetUp() {
  for (const Isa isa : {Isa::kBaseline, Isa::kAvx2, Isa::kAvx512}) {
    if (NameOf(isa) != GetParam()) continue;
    if (isa > SupportedIsa()) GTEST_SKIP() << "this processor has no " << NameOf(isa);
    return LimitIsa(isa);
  }
  try {
    ctx_ = Context(GetParam());
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kNotFound) throw;
    GTEST_SKIP() << error.what();
  }
}

}  // namespace loden::test
