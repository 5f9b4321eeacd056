#pragma once

#include <atomic>
#include <cstdint>
#include <string_view>

namespace loden {

// The instruction sets that CPU kernels are compiled for, from worst to best.
enum class Isa : int8_t { kBaseline, kAvx2, kAvx512 };

// "baseline", "avx2" or "avx512".
std::string_view NameOf(Isa isa);

// The best that this processor has.
Isa SupportedIsa();

// Makes kernels use `isa`, or the supported one if that is worse. Not while kernels run.
void LimitIsa(Isa isa);

namespace internal {
inline constexpr int8_t kIsaNotChosen = -1;
extern std::atomic<int8_t> active_isa;
Isa ChooseIsa();
}  // namespace internal

// The one in use: at first, the best that --loden_max_isa allows.
inline Isa ActiveIsa() {
  const int8_t isa = internal::active_isa.load(std::memory_order_relaxed);
  return isa == internal::kIsaNotChosen ? internal::ChooseIsa() : static_cast<Isa>(isa);
}

}  // namespace loden
