#pragma once

// The activations that "linear" fuses, as functors.

#include "loden/framework/math.h"

namespace loden {

// Bounds x where its factor is zero already, so that an infinity does not give NaN.
template <typename A>
LODEN_HOST_DEVICE A Bounded(A x) {
  return x < -1000 ? -1000 : x;
}

struct ReluOf {
  template <typename A>
  LODEN_HOST_DEVICE A operator()(A x) const {
    return x < 0 ? 0 : x;
  }
};

struct SigmoidOf {
  LODEN_HOST_DEVICE auto operator()(auto x) const { return Sigmoid(x); }
};

struct TanhOf {
  LODEN_HOST_DEVICE auto operator()(auto x) const { return Tanh(x); }
};

struct GeluOf {
  LODEN_HOST_DEVICE auto operator()(auto x) const { return Bounded(x) * NormalCdf(x); }
};

struct SiluOf {
  LODEN_HOST_DEVICE auto operator()(auto x) const { return Bounded(x) * Sigmoid(x); }
};

}  // namespace loden
