#pragma once

#include <benchmark/benchmark.h>

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace loden::bench {

// What a call produced, for the driver to check. `values` is row-major, or empty if undefined.
struct Result {
  std::vector<int64_t> shape;
  std::vector<float> values;
};

// One way in which a contestant can do a case. The driver counts the fastest.
struct Formulation {
  std::string name;  // One word.
  std::function<Result()> result;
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

// Times `call` and the dropping of what it returns; `describe` turns that into a Result.
template <typename Call, typename Describe>
Formulation Formulate(const std::string& name, Call call, Describe describe) {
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
