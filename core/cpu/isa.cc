#include "loden/core/cpu/isa.h"

#include <gflags/gflags.h>
#include <hwy/targets.h>

#include <algorithm>
#include <array>

#include "loden/core/error.h"

DEFINE_string(loden_max_isa, "avx512",
              "The best instruction set that CPU kernels may use: baseline, avx2 or avx512.");

namespace loden {
namespace {

constexpr std::array<std::string_view, 3> kNames = {"baseline", "avx2", "avx512"};

}  // namespace

std::string_view NameOf(Isa isa) { return kNames.at(static_cast<size_t>(isa)); }

Isa SupportedIsa() {
  const int64_t targets = hwy::SupportedTargets();
  if ((targets & HWY_AVX3) != 0) return Isa::kAvx512;
  return (targets & HWY_AVX2) != 0 ? Isa::kAvx2 : Isa::kBaseline;
}

void LimitIsa(Isa isa) {
  internal::active_isa = static_cast<int8_t>(std::min(isa, SupportedIsa()));
}

namespace internal {

constinit std::atomic<int8_t> active_isa = kIsaNotChosen;

Isa ChooseIsa() {
  const auto* name = std::ranges::find(kNames, FLAGS_loden_max_isa);
  LODEN_REQUIRE(name != kNames.end(), kInvalidArgument, "--loden_max_isa is '", FLAGS_loden_max_isa,
                "', not one of ", StrJoin(kNames));
  LimitIsa(static_cast<Isa>(name - kNames.begin()));
  return static_cast<Isa>(active_isa.load());
}

}  // namespace internal
}  // namespace loden
