#pragma once

// Reduces segments of rows with no atomics. reduce_cuts.h says how the work is divided.

#include <cstdint>

#include "loden/framework/patterns/device/pack.h"
#include "loden/framework/patterns/device/reduce_cuts.h"
#include "loden/framework/patterns/reducers.h"
#include "loden/framework/patterns/rows.h"

namespace loden::device {

// A sink takes the results for some consecutive columns of a segment. This one stores them.
template <typename Out>
struct StoreRows {
  static constexpr bool kSkipsEmpty = false;

  template <typename A, int kCount>
  LODEN_HOST_DEVICE void operator()(int64_t segment, int64_t column,
                                    const Pack<A, kCount>& results) const {
    constexpr int kAtOnce = kCount < kPackOf<Out> ? kCount : kPackOf<Out>;
    LODEN_UNROLL
    for (int done = 0; done < kCount; done += kAtOnce) {
      Pack<Out, kAtOnce> pack;
      LODEN_UNROLL
      for (int i = 0; i < kAtOnce; ++i) Store(pack.at, i, results.at[done + i]);
      pack.Store(out + segment * width + column + done);
    }
  }

  Out* out;
  int64_t width;
};

// What both launches share. A thread has the totals of kColumns columns.
template <typename Reducer, typename Sink, int kColumns>
struct ColumnTotals {
  using A = typename Reducer::Accumulator;
  using Totals = Pack<A, kColumns>;

  LODEN_HOST_DEVICE Totals Nothing() const {
    Totals totals;
    LODEN_UNROLL
    for (int i = 0; i < kColumns; ++i) totals.at[i] = reducer.Identity();
    return totals;
  }

  LODEN_HOST_DEVICE Totals Combine(Totals a, const Totals& b) const {
    LODEN_UNROLL
    for (int i = 0; i < kColumns; ++i) a.at[i] = reducer.Combine(a.at[i], b.at[i]);
    return a;
  }

  LODEN_HOST_DEVICE int64_t ColumnOf(const ReduceJob& job, int column) const {
    return (job.tile * team.columns + column) * kColumns;
  }

  LODEN_HOST_DEVICE void Finish(const ReduceJob& job, int column, Totals totals) const {
    const int64_t j = ColumnOf(job, column);
    if (j >= width) return;
    if (job.piece >= 0) return StoreRows<A>{pieces, width}(job.piece, j, totals);
    const int64_t count = job.last - job.first;
    const auto weight = reducer.Weight(count > 0 ? count : 1);
    LODEN_UNROLL
    for (int i = 0; i < kColumns; ++i)
      totals.at[i] = count == 0 ? reducer.empty_value : reducer.Finish(totals.at[i], weight);
    sink(job.segment, j, totals);
  }

  Reducer reducer;
  Sink sink;
  ReduceCuts cuts;
  TeamShape team;
  int64_t width;
  A* pieces;
};

// A thread takes a pack of columns, from every so many rows.
template <typename T, typename Reducer, typename Sink, int kPack>
struct TotalColumns : ColumnTotals<Reducer, Sink, kPack> {
  using A = typename Reducer::Accumulator;
  static constexpr int kInFlight = kPack == 1 ? 8 : 4;

  LODEN_HOST_DEVICE ReduceJob Begin(int64_t number) const {
    const ReduceJob job = this->cuts.JobAt(number);
    return Sink::kSkipsEmpty && job.first == job.last ? ReduceJob() : job;
  }

  LODEN_HOST_DEVICE Pack<A, kPack> Total(const ReduceJob& job, int column, int lane) const {
    auto totals = this->Nothing();
    const int64_t j = this->ColumnOf(job, column);
    if (j >= rows.width) return totals;
    const int lanes = this->team.lanes;
    const auto count = static_cast<int>(job.last - job.first);
    for (int i = lane; i < count; i += kInFlight * lanes) {
      const T* found[kInFlight];
      LODEN_UNROLL
      for (int k = 0; k < kInFlight; ++k)
        found[k] = i + k * lanes < count ? rows.Find(job.first + (i + k * lanes)) : nullptr;
      Pack<T, kPack> loaded[kInFlight] = {};
      LODEN_UNROLL
      for (int k = 0; k < kInFlight; ++k) {
        if (found[k] != nullptr) loaded[k] = loaded[k].Load(found[k] + j, kPack == 1 || is_aligned);
      }
      LODEN_UNROLL
      for (int k = 0; k < kInFlight; ++k) {
        if (i + k * lanes >= count) continue;
        const Reducer reducer = ForRow(this->reducer, job.first + (i + k * lanes));
        LODEN_UNROLL
        for (int c = 0; c < kPack; ++c)
          totals.at[c] = reducer.Combine(totals.at[c], reducer.Lift(Load<A>(loaded[k].at, c)));
      }
    }
    return totals;
  }

  RowReader<T> rows;
  bool is_aligned;
};

// For consecutive rows of one element: a thread takes every so many packs of them.
template <typename T, typename Reducer, typename Sink>
struct TotalElements : ColumnTotals<Reducer, Sink, 1> {
  using A = typename Reducer::Accumulator;
  static constexpr int kPack = kPackOf<T>;
  static constexpr int kInFlight = 4;

  LODEN_HOST_DEVICE ReduceJob Begin(int64_t number) const { return this->cuts.JobAt(number); }

  LODEN_HOST_DEVICE Pack<A, 1> Total(const ReduceJob& job, int /*column*/, int lane) const {
    const int lanes = this->team.lanes;
    const int64_t head = Min((job.first + kPack - 1) & -kPack, job.last);
    const int64_t tail = Max(job.last & -kPack, head);
    A total = this->reducer.Identity();
    for (int64_t i = job.first + lane; i < head; i += lanes) total = Add(total, data[i], i);
    for (int64_t i = tail + lane; i < job.last; i += lanes) total = Add(total, data[i], i);
    const auto count = static_cast<int>(tail - head);
    const int step = lanes * kPack;
    for (int i = lane * kPack; i < count; i += kInFlight * step) {
      Pack<T, kPack> loaded[kInFlight] = {};
      LODEN_UNROLL
      for (int k = 0; k < kInFlight; ++k) {
        if (i + k * step < count)
          loaded[k] = loaded[k].Load(data + head + (i + k * step), is_aligned);
      }
      LODEN_UNROLL
      for (int k = 0; k < kInFlight; ++k) {
        if (i + k * step >= count) continue;
        A part = this->reducer.Identity();
        LODEN_UNROLL
        for (int c = 0; c < kPack; ++c) part = Add(part, loaded[k].at[c], head + i + k * step + c);
        total = this->reducer.Combine(total, part);
      }
    }
    return {total};
  }

  LODEN_HOST_DEVICE A Add(A total, const T& element, int64_t row) const {
    return this->reducer.Combine(total, ForRow(this->reducer, row).Lift(Load<A>(&element, 0)));
  }

  const T* data;
  bool is_aligned;
};

template <typename Reducer, typename Sink>
struct CombinePieces : ColumnTotals<Reducer, Sink, 1> {
  using A = typename Reducer::Accumulator;

  LODEN_HOST_DEVICE ReduceJob Begin(int64_t number) const {
    const Segments& segments = this->cuts.segments;
    const auto [index, tile] = round.tiles.Split(number);
    const int64_t first = index * round.shortest;
    const int64_t segment = segments.Holding(Min(first + round.shortest, this->cuts.rows) - 1);
    const ReduceJob job{segment, segments.begin(segment), segments.end(segment), tile};
    const int64_t length = job.last - job.first;
    return job.first >= first && length > round.shortest && length <= round.longest ? job
                                                                                    : ReduceJob();
  }

  LODEN_HOST_DEVICE Pack<A, 1> Total(const ReduceJob& job, int column, int lane) const {
    constexpr int kInFlight = 8;
    auto totals = this->Nothing();
    const int64_t j = this->ColumnOf(job, column);
    if (j >= this->width) return totals;
    const int lanes = this->team.lanes;
    const int64_t first = by_chunk.Split(job.first).quotient;
    const int64_t last = by_chunk.Split(job.last - 1).quotient;
    for (int64_t i = first + lane; i <= last; i += int64_t{kInFlight} * lanes) {
      auto part = this->Nothing();
      LODEN_UNROLL
      for (int k = 0; k < kInFlight; ++k) {
        const int64_t chunk = i + int64_t{k} * lanes;
        const int64_t piece = chunk == first ? this->cuts.chunks + chunk : chunk;
        part = this->Combine(part, {chunk <= last ? this->pieces[piece * this->width + j]
                                                  : this->reducer.Identity()});
      }
      totals = this->Combine(totals, part);
    }
    return totals;
  }

  PieceRound round;
  Divider by_chunk;
};

inline namespace LODEN_BUILD_KIND {

// There are segments and columns.
template <typename T, typename Reducer, typename Sink>
void ReduceSegments(Launch& launch, const Reducer& reducer, const RowReader<T>& rows,
                    const Segments& segments, const Sink& sink) {
  using A = typename Reducer::Accumulator;
  constexpr int kPack = kPackOf<T>;
  const int64_t width = rows.width;
  const bool in_packs = width % kPack == 0;
  const bool along_rows = !Sink::kSkipsEmpty && width == 1 && rows.stride == 1 &&
                          rows.ids == nullptr && rows.count >= 8 * kPack * segments.count;
  const ReduceCuts cuts(segments, rows.count, in_packs ? width / kPack : width,
                        along_rows ? kPack : 1);
  A* pieces = cuts.chunks == 0 ? nullptr : launch.Scratch<A>({2 * cuts.chunks, width});
  const bool is_aligned = Pack<T, kPack>::IsAligned(rows.data);
  const auto run = [&](const auto& body) { RunTeams(launch, cuts.job_count(), cuts.team, body); };
  ColumnTotals<Reducer, Sink, 1> single{reducer, sink, cuts, cuts.team, width, pieces};
  if (in_packs) {
    run(TotalColumns<T, Reducer, Sink, kPack>{{reducer, sink, cuts, cuts.team, width, pieces},
                                              rows,
                                              is_aligned && rows.stride % kPack == 0});
  } else if (!along_rows) {
    run(TotalColumns<T, Reducer, Sink, 1>{single, rows, true});
  } else if constexpr (!Sink::kSkipsEmpty) {
    run(TotalElements<T, Reducer, Sink>{single, rows.data, is_aligned});
  }
  for (int number = 0; cuts.chunks > 0 && number < PieceRound::kRounds; ++number) {
    const PieceRound round(cuts, width, number);
    single.team = round.team;
    RunTeams(launch, round.job_count, round.team,
             CombinePieces<Reducer, Sink>{single, round, Divider(cuts.chunk)});
  }
}

}  // namespace LODEN_BUILD_KIND
}  // namespace loden::device
