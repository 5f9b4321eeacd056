// MixedVector against std::vector, on the host alone. It should take at most 1.2 times as long.
//
//   tools/bazel run //tools/bench:mixed_vector

#include "loden/memory/mixed_vector.h"

#include <benchmark/benchmark.h>

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <random>
#include <span>
#include <string>
#include <thread>
#include <vector>

namespace loden::bench {
namespace {

using Standard = std::vector<int64_t>;
using Mixed = MixedVector<int64_t>;

std::span<int64_t> OpenForWriting(Standard& values) { return values; }
WriteSpan<int64_t> OpenForWriting(Mixed& values) { return values.HostWrite(); }

// Reads go through a vector that is not const, which is the harder case for MixedVector.
template <typename Vector>
void ReadInOrder(benchmark::State& state) {
  Vector values(state.range(), 1);
  for (auto _ : state) {
    benchmark::DoNotOptimize(values);
    int64_t sum = 0;
    for (size_t i = 0; i < values.size(); ++i) sum += values[i];
    benchmark::DoNotOptimize(+sum);
  }
}

template <typename Vector>
void ReadAtRandom(benchmark::State& state) {
  Vector values(state.range(), 1);
  std::vector<size_t> indices(values.size());
  std::iota(indices.begin(), indices.end(), 0);
  std::ranges::shuffle(indices, std::mt19937(indices.size()));
  for (auto _ : state) {
    benchmark::DoNotOptimize(values);
    int64_t sum = 0;
    for (const size_t i : indices) sum += values[i];
    benchmark::DoNotOptimize(+sum);
  }
}

template <typename Vector>
void WriteThroughSpan(benchmark::State& state) {
  Vector values(state.range(), 1);
  for (auto _ : state) {
    const auto span = OpenForWriting(values);
    std::iota(span.begin(), span.end(), 0);
    benchmark::DoNotOptimize(values);
  }
}

template <typename Vector>
void Append(benchmark::State& state, Vector& values) {
  const int64_t count = state.range();
  for (int64_t i = 0; i < count; ++i) values.push_back(i);
  benchmark::DoNotOptimize(values);
}

template <typename Vector>
void AppendToNew(benchmark::State& state) {
  for (auto _ : state) {
    Vector values;
    Append(state, values);
  }
}

template <typename Vector>
void AppendWithinCapacity(benchmark::State& state) {
  Vector values(state.range(), 1);
  for (auto _ : state) {
    values.clear();
    Append(state, values);
  }
}

// Each size runs both vectors one after the other, so that their rows are easy to compare.
void Register(const std::string& name, void (*standard)(benchmark::State&),
              void (*mixed)(benchmark::State&)) {
  for (const int64_t size : {100, 4096, 1'000'000}) {
    benchmark::RegisterBenchmark(name + "/std::vector", standard)->Arg(size);
    benchmark::RegisterBenchmark(name + "/MixedVector", mixed)->Arg(size);
  }
}

}  // namespace
}  // namespace loden::bench

int main(int argc, char** argv) {
  using namespace loden::bench;

  // libstdc++ counts references without atomics until a process starts its first thread.
  std::thread([] {}).join();

  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 1;
  Register("ReadInOrder", ReadInOrder<Standard>, ReadInOrder<Mixed>);
  Register("ReadAtRandom", ReadAtRandom<Standard>, ReadAtRandom<Mixed>);
  Register("WriteThroughSpan", WriteThroughSpan<Standard>, WriteThroughSpan<Mixed>);
  Register("AppendToNew", AppendToNew<Standard>, AppendToNew<Mixed>);
  Register("AppendWithinCapacity", AppendWithinCapacity<Standard>, AppendWithinCapacity<Mixed>);
  benchmark::RunSpecifiedBenchmarks();
}
