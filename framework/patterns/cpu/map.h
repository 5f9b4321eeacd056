#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "loden/core/function_ref.h"
#include "loden/framework/patterns/map_plan.h"
#include "loden/framework/patterns/vectorized.h"

namespace loden::cpu {

// A functor's only loop. It sees contiguous runs of the type that it computes in.
template <typename Functor, typename Out, typename... In>
void MapRun(const Functor& functor, int64_t count, Out* out, const In*... in) {
  RunVectorized([&](auto /*bytes*/) {
    // Copies, which the stores cannot alias.
    [](const Functor f, const int64_t n, Out* const result, const In* const... input) {
#pragma omp simd
      for (int64_t i = 0; i < n; ++i) result[i] = f(input[i]...);
    }(functor, count, out, in...);
  });
}

// Walks a plan on the Context's threads, and hands `run` each tile as contiguous arrays: the
// output's first. Operands that are strided, broadcast or of another dtype pass through small
// buffers.
void RunMapPlan(const Context& ctx, const internal::MapPlan& plan, DataType out_type,
                DataType in_type, FunctionRef<void(int64_t count, void* const* operands)> run);

template <typename Out, typename In, typename Functor, size_t... kInput>
void Map(const Context& ctx, const internal::MapPlan& plan, const Functor& functor,
         std::index_sequence<kInput...> /*inputs*/) {
  RunMapPlan(ctx, plan, kDataTypeOf<Out>, kDataTypeOf<In>,
             [&](int64_t count, void* const* operands) {
               MapRun(functor, count, static_cast<Out*>(operands[0]),
                      static_cast<const In*>(operands[kInput + 1])...);
             });
}

}  // namespace loden::cpu
