#pragma once

#include <cstdint>

namespace loden::bench {

// The attributes that no case of the `ragged` suite varies. paddle_operations.py has some too.
inline constexpr int64_t kWindowStart = -1;
inline constexpr int64_t kWindowLength = 3;
inline constexpr int64_t kPaddingId = 0;
inline constexpr double kRowScale = 1.5;
inline constexpr double kLearningRate = 0.125;
inline constexpr double kAdagradEpsilon = 1e-6;

}  // namespace loden::bench
