#pragma once

#include <benchmark/benchmark.h>

#include <chrono>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

namespace loden::bench {

// The driver checks a large output at every so many elements. The step shares no factor with any
// extent, so it meets every column.
inline int64_t SampleStep(int64_t elements) {
  constexpr int64_t kSampleSize = 1 << 17;
  int64_t step = elements / kSampleSize + 1;
  while (std::gcd(step, elements) != 1) ++step;
  return step;
}

// An output, for the driver to check. `values` is the row-major sample, or empty if undefined.
struct Result {
  std::vector<int64_t> shape;
  std::vector<float> values;
};

// All that a call produced.
struct Results {
  Results() = default;
  // NOLINTNEXTLINE(google-explicit-constructor): most calls have one output.
  Results(Result only) { outputs.push_back(std::move(only)); }
  Results(std::initializer_list<Results> parts) {
    for (const Results& part : parts) Append(part);
  }

  void Append(const Results& more) {
    outputs.insert(outputs.end(), more.outputs.begin(), more.outputs.end());
  }

  std::vector<Result> outputs;
};

// One way in which a contestant can do a case. The driver counts the fastest.
struct Formulation {
  std::string name;  // One word.
  std::function<Results()> result;
  std::function<std::chrono::nanoseconds(int64_t calls)> time;
  std::function<int64_t()> peak_memory = nullptr;  // In bytes, if the contestant can tell.
};

using Formulations = std::vector<Formulation>;

template <typename Call>
std::chrono::nanoseconds TimeCalls(int64_t calls, Call&& call) {
  const auto start = std::chrono::steady_clock::now();
  for (int64_t i = 0; i < calls; ++i) {
    call();
    benchmark::ClobberMemory();
  }
  return std::chrono::steady_clock::now() - start;
}

// Times `call` and the dropping of what it returns; `describe` turns that into Results.
template <typename Call, typename Describe>
Formulation Formulate(const std::string& name, Call call, const Describe& describe) {
  return {
      .name = name,
      .result = [=] { return describe(call()); },
      .time =
          [=](int64_t calls) {
            return TimeCalls(calls, [&] {
              auto output = call();
              benchmark::DoNotOptimize(output);
            });
          },
  };
}

}  // namespace loden::bench
