#pragma once

#include <cstdint>
#include <utility>

#include "loden/framework/patterns/device/map.h"
#include "loden/framework/patterns/row_views.h"

namespace loden::device {

template <typename T>
struct RowInput {
  LODEN_HOST_DEVICE ComputeType<T> operator[](int64_t j) const {
    return Load<ComputeType<T>>(data, j * stride);
  }

  const T* data;
  int64_t stride;
};

template <typename T>
struct RowOutput {
  LODEN_HOST_DEVICE internal::Slot<T> operator[](int64_t j) const { return {data + j * stride}; }

  T* data;
  int64_t stride;
};

inline namespace LODEN_BUILD_KIND {

// The threads that share a row: a warp, which `sim` does not have.
#ifdef __CUDACC__
inline constexpr int kTeam = 32;
#else
inline constexpr int kTeam = 1;
#endif

class Row : public internal::RowReductions<Row> {
 public:
  LODEN_HOST_DEVICE Row(int64_t size, int lane) : size_(size), lane_(lane) {}

  LODEN_HOST_DEVICE int64_t size() const { return size_; }

  // Backwards, so that a pass that depends on the order of its columns goes wrong on `sim`.
  template <typename Body>
  LODEN_HOST_DEVICE void ForEach(const Body& body) const {
    for (int64_t j = (size_ + kTeam - 1 - lane_) / kTeam - 1; j >= 0; --j) body(j * kTeam + lane_);
  }

  template <template <typename> typename Reducer, typename Term>
  LODEN_HOST_DEVICE auto Reduce(const Term& term) const {
    using A = decltype(term(int64_t()));
    const Reducer<A> reducer;
    const internal::ForBlocks<Reducer, A> wide;
    constexpr int64_t kBlock = 64 * kTeam;
    auto total = wide.Identity();
    for (int64_t first = lane_; first < size_; first += kBlock) {
      auto block = reducer.Identity();
      for (int64_t j = first; j < loden::Min(first + kBlock, size_); j += kTeam)
        block = reducer.Combine(block, term(j));
      total = wide.Combine(total, block);
    }
#ifdef __CUDA_ARCH__
    for (int step = kTeam / 2; step > 0; step /= 2)
      total = wide.Combine(total, __shfl_xor_sync(0xffffffff, total, step));
#endif
    return static_cast<A>(wide.Finish(total, size_));
  }

 private:
  int64_t size_;
  int lane_;
};

// A team of threads a group of rows.
template <typename Functor, typename... Ops>
struct RowThread {
  using Where = Spot<sizeof...(Ops)>;

  LODEN_HOST_DEVICE void operator()(int64_t thread) const {
    Do(thread / kTeam, Row(plan.width(), static_cast<int>(thread % kTeam)),
       std::index_sequence_for<Ops...>());
  }

  template <size_t... k>
  LODEN_HOST_DEVICE void Do(int64_t group, Row row, std::index_sequence<k...> /*operands*/) const {
    for (int64_t index = group; index < plan.row_count; index += groups) {
      const Where at(plan, index, plan.row_axis());
      functor(row, View<Ops>(at, k, group)...);
    }
  }

  template <typename Op>
  LODEN_HOST_DEVICE auto View(const Where& at, int operand, int64_t group) const {
    using internal::Role;
    using T = typename Op::Type;
    const int64_t stride = plan.operands[operand].strides[plan.column_axis()];
    if constexpr (Op::kRole == Role::kSums || Op::kRole == Role::kScratch) {
      using Held = std::conditional_t<Op::kRole == Role::kSums, double, T>;
      return static_cast<Held*>(plan.operands[operand].data) + group * plan.width();
    } else if constexpr (Op::kWritten) {
      const RowOutput<T> output{at.template In<T>(plan, operand), stride};
      return internal::OneIfPerRow<Op>(output);
    } else {
      const RowInput<T> input{at.template In<const T>(plan, operand), stride};
      return internal::OneIfPerRow<Op>(input);
    }
  }

  internal::Plan plan;
  int64_t groups;
  Functor functor;
};

}  // namespace LODEN_BUILD_KIND
}  // namespace loden::device
