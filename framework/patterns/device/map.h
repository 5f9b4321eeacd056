#pragma once

// A thread loads a pack of each input, applies the functor, and stores a pack of each output.

#include <cstddef>
#include <cstdint>
#include <tuple>
#include <utility>

#include "loden/framework/patterns/device/axes.h"
#include "loden/framework/patterns/device/pack.h"
#include "loden/framework/patterns/device/pack_grid.h"
#include "loden/framework/patterns/device/segment_cursor.h"
#include "loden/framework/patterns/device/threads.h"
#include "loden/framework/patterns/map_results.h"

namespace loden::device {

// `Ins` are OperandOf.
template <typename Functor, typename Outs, typename Ins>
struct MapThread;

template <typename Functor, typename... Outs, typename... Ins>
struct MapThread<Functor, TypeList<Outs...>, TypeList<Ins...>> {
  using Role = internal::Role;
  using Cursor = SegmentCursor;
  static constexpr int kOperands = sizeof...(Outs) + sizeof...(Ins);
  static constexpr int kPack = kPackOf<Outs..., typename Ins::Type...>;
  static constexpr bool kRagged = ((Ins::kRole != Role::kElements) || ...);

  // A thread's pack.
  struct Here {
    Spot<kOperands> spot;
    int64_t column;
    int count;
    Cursor cursor;
  };

  MapThread(internal::Plan& plan, const Functor& its_functor)
      : grid(plan, kPack), axes(plan), segments(plan.segments), functor(its_functor) {}

  LODEN_HOST_DEVICE void operator()(int64_t thread) const {
    Cursor unused;
    (*this)(thread, unused);
  }

  LODEN_HOST_DEVICE void operator()(int64_t thread, Cursor& cursor) const {
    const PackGrid::Place place = grid.template PlaceOf<kPack>(thread);
    if (place.count == 0) return;
    const Spot<kOperands> spot = axes.Find(place.row, place.column);
    if constexpr (kRagged) {
      if (spot.row < cursor.begin) cursor = Cursor();  // An outer axis has moved on.
      cursor.Seek(segments, spot.row);
    }
    const Here here{spot, place.column, place.count, cursor};
    [&]<size_t... k>(std::index_sequence<k...>) {
      Apply(here, std::index_sequence_for<Outs...>(), Pack<Outs, kPack>()...,
            Read<Ins>(here, sizeof...(Outs) + k)...);
    }(std::index_sequence_for<Ins...>());
  }

  template <size_t... k>
  LODEN_HOST_DEVICE void Apply(const Here& here, std::index_sequence<k...> /*outputs*/,
                               Pack<Outs, kPack>... outs,
                               const Pack<typename Ins::Type, kPack>&... ins) const {
    LODEN_UNROLL
    for (int i = 0; i < kPack; ++i) {
      internal::StoreResults(functor(Load<ComputeType<typename Ins::Type>>(ins.at, i)...), i,
                             outs.at...);
    }
    (outs.Store(axes.template At<Outs>(here.spot, k), here.count, axes.column_strides[k]), ...);
  }

  template <typename In, typename T = typename In::Type>
  LODEN_HOST_DEVICE Pack<T, kPack> Read(const Here& here, int operand) const {
    const int64_t stride = axes.column_strides[operand];
    const int64_t row_stride = axes.row_strides[operand];
    const T* data = axes.template At<const T>(here.spot, operand);
    if constexpr (In::kRole == Role::kPerSequence)
      data += (here.cursor.segment - here.spot.row) * row_stride;
    Pack<T, kPack> pack;
    if constexpr (In::kRole != Role::kPosition) {
      const bool in_one_row = here.column + kPack <= axes.width;
      if (stride == 1 && here.count == kPack && (in_one_row || grid.IsFlat(operand)) &&
          pack.IsAligned(data)) {
        return pack.LoadAligned(data);
      }
    }
    // Past the pack's end, its last element is read again: the functor sees only real values.
    int64_t row = here.spot.row;
    int64_t column = here.column;
    Cursor cursor = here.cursor;
    LODEN_UNROLL
    for (int i = 0; i < kPack; ++i) {
      if (i > 0 && i < here.count) {
        data += stride;
        if (++column == axes.width) {
          const int64_t segment = cursor.segment;
          if constexpr (In::kRole != Role::kElements) cursor.Seek(segments, ++row);
          data += (In::kRole == Role::kElements ? 1 : cursor.segment - segment) * row_stride -
                  axes.width * stride;
          column = 0;
        }
      }
      if constexpr (In::kRole == Role::kPosition) {
        pack.at[i] = Convert<T>(row - cursor.begin);
      } else {
        pack.at[i] = *data;
      }
    }
    return pack;
  }

  PackGrid grid;
  Axes<kOperands> axes;
  Segments segments;
  Functor functor;
};

inline namespace LODEN_BUILD_KIND {

template <typename Outs, typename Ins, typename Functor>
void Map(const Launch& launch, internal::Plan& plan, const Functor& functor) {
  const MapThread<Functor, Outs, Ins> thread(plan, functor);
  if constexpr (decltype(thread)::kRagged) {
    RunWalks(launch, thread.grid.thread_count(), thread);
  } else {
    RunThreads(launch, thread.grid.thread_count(), thread);
  }
}

}  // namespace LODEN_BUILD_KIND
}  // namespace loden::device
