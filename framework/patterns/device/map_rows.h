#pragma once

// A team of threads takes a row. Its first pass brings the row into the cache for the others.

#include <cstdint>
#include <type_traits>
#include <utility>

#include "loden/framework/patterns/device/axes.h"
#include "loden/framework/patterns/device/pack.h"
#include "loden/framework/patterns/device/row_teams.h"
#include "loden/framework/patterns/device/threads.h"
#include "loden/framework/patterns/row_pass.h"
#include "loden/framework/patterns/row_views.h"

#ifdef __CUDACC__
#include "loden/framework/patterns/cuda/warp.h"
#endif

namespace loden::device {

// With kPlain, the stride is one and columns fit an int.
template <bool kPlain>
struct Stride {
  LODEN_HOST_DEVICE auto Times(int64_t j) const {
    if constexpr (kPlain) {
      return static_cast<int>(j);
    } else {
      return j * stride;
    }
  }

  int64_t stride;
};

template <typename T, bool kPlain>
struct RowInput {
  LODEN_HOST_DEVICE ComputeType<T> operator[](int64_t j) const {
#ifdef __CUDA_ARCH__
    // No output overlaps an input, so these loads may pass earlier stores.
    if constexpr (sizeof(T) <= 8) {
      const auto word =
          __ldg(reinterpret_cast<const WordOfSize<sizeof(T)>*>(data) + stride.Times(j));
      return Load<ComputeType<T>>(reinterpret_cast<const T*>(&word), 0);
    } else
#endif
      return Load<ComputeType<T>>(data, stride.Times(j));
  }

  const T* data;
  Stride<kPlain> stride;
};

template <typename T, bool kPlain>
struct RowOutput {
  LODEN_HOST_DEVICE internal::Slot<T> operator[](int64_t j) const {
    return {data + stride.Times(j)};
  }

  T* data;
  Stride<kPlain> stride;
};

// Scratch or sums. A thread touches only its own columns, which lie `pitch` apart.
template <typename A>
struct RowRoom {
  LODEN_HOST_DEVICE A& operator[](int64_t j) const { return data[(j >> lane_shift) * pitch]; }

  A* data;
  int pitch;
  int lane_shift;
};

inline namespace LODEN_BUILD_KIND {

template <typename Index>
class Row : public internal::RowReductions<Row<Index>> {
 public:
  // The team's lanes are `spacing` threads apart.
  LODEN_HOST_DEVICE Row(Index size, int lane, int lanes, int spacing)
      : size_(size), lane_(lane), lanes_(lanes), spacing_(spacing) {}

  LODEN_HOST_DEVICE int64_t size() const { return size_; }

  template <typename Body>
  LODEN_HOST_DEVICE void ForEach(const Body& body) const {
    Visit(lane_, size_, body);
  }

  template <template <typename> typename Reducer, typename Term>
  LODEN_HOST_DEVICE auto Reduce(const Term& term) const {
    using A = decltype(term(int64_t()));
    const Reducer<A> reducer;
    const internal::ForBlocks<Reducer, A> wide;
    const Index block_size = 64 * lanes_;
    auto wide_total = wide.Identity();
    A total = reducer.Identity();
    for (Index first = lane_; first < size_; first += block_size) {
      total = reducer.Identity();
      Visit(first, loden::Min<Index>(first + block_size, size_),
            [&](int64_t j) { total = reducer.Combine(total, term(j)); });
      if (size_ > block_size) total = static_cast<A>(wide_total = wide.Combine(wide_total, total));
    }
#ifdef __CUDA_ARCH__
    total = cuda::CombineInTeam<RowTeams::kMaxThreads>(
        total, spacing_, spacing_ * lanes_, [&](A a, A b) { return reducer.Combine(a, b); });
#endif
    return static_cast<A>(reducer.Finish(total, size_));
  }

 private:
  template <typename Body>
  LODEN_HOST_DEVICE void Visit(Index first, Index last, const Body& body) const {
#ifdef __CUDA_ARCH__
    constexpr int kAtOnce = 4;
#pragma unroll 1
    for (; first + (kAtOnce - 1) * lanes_ < last; first += kAtOnce * lanes_) {
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i) body(first + i * lanes_);
    }
#pragma unroll 1
    for (; first < last; first += lanes_) body(first);
#else
    // Backwards, so that a pass that depends on the order of its columns goes wrong on `sim`.
    while (last > first) body(--last);
#endif
  }

  Index size_;
  int lane_;
  int lanes_;
  int spacing_;
};

template <bool kPlain, typename Functor, typename... Ops>
struct RowThread {
  using Role = internal::Role;
  static constexpr int kOperands = sizeof...(Ops);
  template <typename Op>
  using RoomFor = RowRoom<ComputeType<typename Op::Type>>;

  // In each column of a thread's room.
  template <typename Op>
  static constexpr size_t kRoomBytes =
      Op::kRole == Role::kScratch || Op::kRole == Role::kSums
          ? std::max<size_t>(sizeof(ComputeType<typename Op::Type>), 4)
          : 0;

  // Where a thread is.
  struct Seat {
    int lane;
    std::byte* room;  // Its block's.
    int index;        // In its block.
  };

  LODEN_HOST_DEVICE void operator()(int64_t thread) const {
    const auto index = static_cast<int>(thread & (teams.block - 1));
    Run(thread, index, room + (thread - index) * (kRoomBytes<Ops> + ...) * teams.columns_each,
        std::index_sequence_for<Ops...>());
  }

  template <size_t... k>
  LODEN_HOST_DEVICE void Run(int64_t thread, int index, std::byte* block_room,
                             std::index_sequence<k...> /*operands*/) const {
    const int spacing = 1 << teams.spacing_shift;
    const int64_t first_group = (thread >> (teams.lane_shift + teams.spacing_shift)) * spacing;
    const int neighbour = index & (spacing - 1);
    const Seat seat{(index & (teams.span() - 1)) >> teams.spacing_shift, block_room, index};
    using Index = std::conditional_t<kPlain, int, int64_t>;
    const Row<Index> row(static_cast<Index>(axes.width), seat.lane, 1 << teams.lane_shift, spacing);
    (ClearSums<Ops, k>(row, seat), ...);
    for (int64_t first = first_group; first < teams.rows; first += teams.groups) {
      // Interleaved teams wait for each other, so those past the end do the last row again.
      const Spot<kOperands> spot = axes.Find(Min(first + neighbour, teams.rows - 1), 0);
      (Prefetch<Ops>(spot, k, seat.lane), ...);
      functor(row, View<Ops, k>(spot, seat)...);
    }
    (KeepSums<Ops, k>(row, seat, first_group), ...);
  }

  template <typename Op, size_t kOperand>
  LODEN_HOST_DEVICE RoomFor<Op> RoomOf(const Seat& seat) const {
    size_t before = 0;
    size_t operand = 0;
    ((before += operand++ < kOperand ? kRoomBytes<Ops> : 0), ...);
    std::byte* bytes = seat.room + before * teams.columns_each * teams.block;
    return {reinterpret_cast<ComputeType<typename Op::Type>*>(bytes) + seat.index, teams.block,
            teams.lane_shift};
  }

  template <typename Op, size_t kOperand>
  LODEN_HOST_DEVICE auto View(const Spot<kOperands>& spot, const Seat& seat) const {
    using T = typename Op::Type;
    [[maybe_unused]] const Stride<kPlain> stride{axes.column_strides[kOperand]};
    if constexpr (kRoomBytes<Op> > 0) {
      return RoomOf<Op, kOperand>(seat);
    } else if constexpr (Op::kWritten) {
      return internal::OneIfPerRow<Op>(
          RowOutput<T, kPlain>{axes.template At<T>(spot, kOperand), stride});
    } else {
      return internal::OneIfPerRow<Op>(
          RowInput<T, kPlain>{axes.template At<const T>(spot, kOperand), stride});
    }
  }

  // Asks for the whole row at once, though the passes load a few columns at a time.
  template <typename Op>
  LODEN_HOST_DEVICE void Prefetch([[maybe_unused]] const Spot<kOperands>& spot,
                                  [[maybe_unused]] int operand, [[maybe_unused]] int lane) const {
#ifdef __CUDA_ARCH__
    if constexpr (kPlain && Op::kRole == Role::kElements && !Op::kWritten) {
      constexpr int kLine = 64 / sizeof(typename Op::Type);
      const auto* data = axes.template At<const typename Op::Type>(spot, operand);
#pragma unroll 1
      for (int j = lane * kLine; j < Min<int64_t>(axes.width, 1 << 16);
           j += kLine << teams.lane_shift)
        asm volatile("prefetch.global.L2 [%0];" ::"l"(data + j));
    }
#endif
  }

  template <typename Op, size_t kOperand>
  LODEN_HOST_DEVICE void ClearSums(const auto& row, const Seat& seat) const {
    if constexpr (Op::kRole == Role::kSums) {
      const auto sums = RoomOf<Op, kOperand>(seat);
      row.ForEach([=](int64_t j) { sums[j] = 0; });
    }
  }

  template <typename Op, size_t kOperand>
  LODEN_HOST_DEVICE void KeepSums(const auto& row, const Seat& seat, int64_t group) const {
    if constexpr (Op::kRole == Role::kSums) {
      const auto sums = RoomOf<Op, kOperand>(seat);
      auto* kept = static_cast<decltype(sums.data)>(axes.data[kOperand]) + group * axes.width;
      row.ForEach([=](int64_t j) { kept[j] = sums[j]; });
    }
  }

  Axes<kOperands> axes;
  RowTeams teams;
  std::byte* room;  // In global memory.
  Functor functor;
};

#ifdef __CUDACC__
template <typename First, typename... Rest>
inline constexpr bool kIsNarrow = sizeof(typename First::Type) <= 4;

// The common cases get half the registers, and so twice the threads.
template <bool kPlain, typename Functor, typename... Ops>
__global__ void __launch_bounds__(RowTeams::kMaxThreads, kPlain&& kIsNarrow<Ops...> ? 2 : 1)
    EachRowTeam(const __grid_constant__ RowThread<kPlain, Functor, Ops...> body) {
  extern __shared__ WidestWord shared_room[];
  const int64_t thread = ThreadNumber();
  if (thread >= body.teams.threads()) return;
  constexpr size_t kRoomBytes = (decltype(body)::template kRoomBytes<Ops> + ...);
  std::byte* room = body.teams.shared_bytes > 0
                        ? reinterpret_cast<std::byte*>(shared_room)
                        : body.room + (thread - threadIdx.x) * kRoomBytes * body.teams.columns_each;
  body.Run(thread, threadIdx.x, room, std::index_sequence_for<Ops...>());
}
#endif

// Each kSums operand gets a tensor in `pass`, with a row of sums for each group.
template <bool kSamePasses, typename... Ops, typename Functor>
void MapRows(Launch& launch, internal::Plan& plan, internal::RowPass& pass,
             const Functor& functor) {
  using internal::Role;
  using General = RowThread<false, Functor, Ops...>;
  constexpr size_t kRoomBytes = (General::template kRoomBytes<Ops> + ...);
  constexpr bool kHasSums = ((Ops::kRole == Role::kSums) || ...);
#ifdef __CUDACC__
  constexpr bool kHasWarps = true;
#else
  constexpr bool kHasWarps = false;
#endif
  const RowTeams teams(plan, {kHasWarps, kSamePasses, kHasSums, kRoomBytes});
  for (int i = 0; kHasSums && i < plan.operand_count; ++i) {
    if (plan.operands[i].role == Role::kSums)
      plan.operands[i].data = launch.WriteBytes(pass.MakeSums(i, teams.groups));
  }
  std::byte* room = nullptr;
  if (kRoomBytes > 0 && teams.shared_bytes == 0) {
    room = reinterpret_cast<std::byte*>(launch.Scratch<uint8_t>(
        {RoundUp<int64_t>(teams.threads(), teams.block), teams.columns_each, kRoomBytes}));
  }
  const General general{Axes<sizeof...(Ops)>(plan), teams, room, functor};
#ifdef __CUDACC__
  const auto run = [&](auto* kernel, const auto& body) {
    cuda::LaunchKernel(launch, kernel, BlocksFor(teams.threads(), teams.block),
                       {static_cast<unsigned>(teams.block), teams.shared_bytes}, body);
  };
  if (!teams.is_plain) return run(EachRowTeam<false, Functor, Ops...>, general);
  run(EachRowTeam<true, Functor, Ops...>,
      RowThread<true, Functor, Ops...>{general.axes, teams, room, functor});
#else
  RunThreads(launch, teams.threads(), general);
#endif
}

}  // namespace LODEN_BUILD_KIND
}  // namespace loden::device
