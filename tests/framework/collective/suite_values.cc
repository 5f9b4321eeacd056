// What each call computes.

#include <algorithm>
#include <array>
#include <random>
#include <ranges>
#include <utility>

#include "loden/tests/framework/collective/suite.h"
#include "loden/tests/kit/errors.h"

namespace loden::test {
namespace {

using enum DataType;
using enum Reduction;

TEST_P(Collectives, EachCallGivesItsResultInAnyLayout) {
  OnEveryRank([](const Communicator& comm, const Context& ctx) {
    const int rank = comm.rank();
    const int size = comm.size();
    std::mt19937 random(7);                     // For what the ranks agree on.
    std::mt19937 my_random(100 + comm.rank());  // Layouts need not agree.
    for (uint64_t seed = 0; seed < 6; ++seed) {
      const DataType dtype = std::array{kFloat32, kInt64, kBFloat16, kUInt16}[seed % 4];
      const auto rows = static_cast<int64_t>(1 + random() % 3);
      const auto width = static_cast<int64_t>(seed == 5 ? 0 : 1 + random() % 9);
      const int root = static_cast<int>(random() % size);
      const Shape shape = {rows * size, width};
      SCOPED_TRACE(StrCat("seed ", seed, ": ", dtype, ' ', shape));
      const auto laid_out = [&](const DenseTensor& tensor) {
        return my_random() % 2 == 0 ? tensor : Scattered(ctx, tensor);
      };
      const auto mine = [&] { return laid_out(TensorFor(ctx, rank, shape, dtype, seed)); };
      const auto out = [&](int64_t count) { return laid_out(Zeros(ctx, {count, width}, dtype)); };
      const std::vector<Doubles> all = EveryRanks(size, shape.numel(), seed);
      const Doubles sums = Reduced(all, kSum);

      const DenseTensor broadcast = mine();
      comm.Broadcast(ctx, rank == root ? broadcast.ReadOnly() : broadcast, root);
      EXPECT_TRUE(Holds(broadcast, all[root]));
      const DenseTensor reduced = mine();
      comm.Reduce(ctx, reduced, kSum, root);
      EXPECT_TRUE(Holds(reduced, rank == root ? sums : all[rank]));
      const DenseTensor in_place = mine();
      comm.AllReduce(ctx, in_place);
      EXPECT_TRUE(Holds(in_place, sums));

      const DenseTensor x = mine().ReadOnly();
      const std::array outs = {out(rows * size), out(rows * size * size), out(rows),
                               out(rows * size), out(rows * size)};
      comm.Group([&] {
        comm.AllReduce(ctx, outs[0], x, kMax);
        comm.AllGather(ctx, outs[1], x);
        comm.ReduceScatter(ctx, outs[2], x);
        comm.AllToAll(ctx, outs[3], x);
        comm.Send(ctx, x, Next(comm));
        comm.Receive(ctx, outs[4], Previous(comm));
      });
      EXPECT_TRUE(Holds(outs[0], Reduced(all, kMax)));
      EXPECT_TRUE(Holds(outs[1], Joined(all)));
      EXPECT_TRUE(Holds(outs[2], Block(sums, rank, size)));
      EXPECT_TRUE(Holds(outs[3], Exchanged(all, rank)));
      EXPECT_TRUE(Holds(outs[4], all[Previous(comm)]));
      EXPECT_TRUE(Holds(x, all[rank]));
    }
  });
}

TEST_P(Collectives, ReducesEveryRealDataType) {
  OnEveryRank([](const Communicator& comm, const Context& ctx) {
    // Each product has at most two factors other than one.
    constexpr int kCount = 70;
    std::vector<Doubles> all = EveryRanks(comm.size(), kCount);
    for (int rank = 0; rank < comm.size(); ++rank) {
      for (int i = 0; i < kCount; ++i) {
        const bool counts = (rank + i) % comm.size() < 2;
        all[rank][i] = counts ? std::min(all[rank][i], 9.0) : 1;
      }
    }
    std::vector<std::pair<Reduction, DenseTensor>> cases;
    comm.Group([&] {
      for (const DataType dtype : RealDataTypes()) {
        for (const Reduction reduction : {kSum, kProduct, kMin, kMax, kMean}) {
          if (dtype == kBool || (reduction == kMean && !IsFloatingPoint(dtype))) continue;
          cases.emplace_back(reduction, TensorOf(ctx, all[comm.rank()], dtype));
          comm.AllReduce(ctx, cases.back().second, reduction);
        }
      }
    });
    for (const auto& [reduction, result] : cases) {
      const Doubles expected = Reduced(all, reduction);
      EXPECT_TRUE(reduction == kMean ? IsClose(result, {{kCount}, expected})
                                     : Holds(result, expected))
          << result.dtype() << ", reduction " << int{std::to_underlying(reduction)};
    }
  });
}

TEST_P(Collectives, ReducesBoolsComplexNumbersAndExtremeIntegers) {
  OnEveryRank([](const Communicator& comm, const Context& ctx) {
    const bool first = comm.rank() == 0;
    const bool alone = comm.size() == 1;
    const auto reduced = [&]<typename T>(const std::vector<T>& values, Reduction reduction) {
      const DenseTensor tensor = To(ctx, FromVector(values));
      comm.AllReduce(ctx, tensor, reduction);
      return ToVector<T>(tensor);
    };
    const std::vector flags = {true, false, first};
    EXPECT_EQ(reduced(flags, kSum), (std::vector{true, false, true}));
    EXPECT_EQ(reduced(flags, kProduct), (std::vector{true, false, alone}));
    const float size = comm.size();
    EXPECT_EQ(reduced(std::vector<Complex64>{{1, -2}}, kSum)[0], Complex64(size, -2 * size));
    const Complex128 mean = reduced(std::vector<Complex128>{{first ? size : 0, 3}}, kMean)[0];
    EXPECT_LT(std::abs(mean - Complex128(1, 3)), 1e-12);

    // Enough of them for an engine's vector loops.
    const auto wraps = [&]<typename T>(T value) {
      EXPECT_EQ(reduced(std::vector<T>(200, value), kSum),
                std::vector<T>(200, static_cast<T>(value * comm.size())));
    };
    wraps(int8_t{100});
    wraps(uint8_t{200});
    wraps(int16_t{-30'000});
    wraps(uint16_t{60'000});
    const auto orders = [&]<typename T>(T extreme, Reduction reduction) {
      EXPECT_EQ(reduced(std::vector<T>(67, first ? extreme : 1), reduction),
                std::vector<T>(67, extreme));
    };
    orders(~uint64_t{0}, kMax);
    orders(~uint32_t{0}, kMax);
    orders(-(int64_t{1} << 60) - 1, kMin);
  });
}

TEST_P(Collectives, MovesEveryDataTypeBitForBit) {
  OnEveryRank([](const Communicator& comm, const Context& ctx) {
    std::vector<DenseTensor> results;
    comm.Group([&] {
      for (int dtype = 1; dtype < kDataTypeCount; ++dtype) {  // A bool has only two bit patterns.
        const DenseTensor bytes = TensorFor(ctx, comm.rank(), {48}, kUInt8, dtype);
        results.push_back(comm.AllGather(ctx, bytes.Reinterpret(static_cast<DataType>(dtype))));
      }
    });
    for (const DenseTensor& result : results) {
      const Doubles expected =
          Joined(EveryRanks(comm.size(), 48, std::to_underlying(result.dtype())));
      EXPECT_TRUE(Holds(result.Reinterpret(kUInt8), expected)) << result.dtype();
    }
  });
}

TEST_P(Collectives, TakesScalarsBroadcastViewsAndLargeTensors) {
  if (GetParam().name.contains("pieces")) Reopen({.max_message_bytes = 100'000});
  OnEveryRank([](const Communicator& comm, const Context& ctx) {
    const int size = comm.size();
    const DenseTensor scalar = TensorOf(ctx, {1.0 * comm.rank()}, Shape());
    const DenseTensor ranks = comm.AllGather(ctx, scalar);
    EXPECT_EQ(ranks.shape(), Shape{size});
    EXPECT_TRUE(Holds(ranks, Iota(size)));
    const DenseTensor means = comm.ReduceScatter(ctx, scalar.BroadcastTo({size, 2}), kMean);
    EXPECT_TRUE(IsClose(means, {{1, 2}, Doubles(2, (size - 1) / 2.0)}));

    const int64_t count = int64_t{100'003} * size;
    const std::vector<Doubles> all = EveryRanks(size, count);
    const DenseTensor large = TensorOf(ctx, all[comm.rank()]);
    EXPECT_TRUE(Holds(comm.AllToAll(ctx, large), Exchanged(all, comm.rank())));
    comm.AllReduce(ctx, large);
    EXPECT_TRUE(Holds(large, Reduced(all, kSum)));
  });
}

TEST_P(Collectives, AnOutputMayOverlapItsInput) {
  OnEveryRank([](const Communicator& comm, const Context& ctx) {
    const int rank = comm.rank();
    const int size = comm.size();
    const std::vector<Doubles> all = EveryRanks(size, 4 * size);
    const auto mine = [&] { return TensorOf(ctx, all[rank]); };

    DenseTensor x = mine();
    comm.AllToAll(ctx, x, x);
    EXPECT_TRUE(Holds(x, Exchanged(all, rank)));
    x = mine();
    comm.ReduceScatter(ctx, x.Slice(0, 0, 4), x);
    EXPECT_TRUE(Holds(x.Slice(0, 0, 4), Block(Reduced(all, kSum), rank, size)));
    x = mine();
    comm.AllGather(ctx, x, x.Slice(0, 0, 4));
    EXPECT_TRUE(Holds(x, Exchanged(all, 0)));
    x = mine();
    comm.AllReduce(ctx, x.Slice(0, 1, 4), x.Slice(0, 0, 3));
    EXPECT_TRUE(Holds(x.Slice(0, 1, 4), Reduced(EveryRanks(size, 3), kSum)));
  });
}

// Some have no documents, some documents no sentences, and some sentences no words.
LoD LoDFor(int rank, int seed) {
  std::mt19937 random(seed * 100 + rank);
  std::vector<int64_t> documents(seed == 0 || rank == seed - 1 ? 0 : 1 + random() % 4);
  for (int64_t& length : documents) length = random() % 4;
  std::vector<int64_t> sentences(std::ranges::fold_left(documents, 0, std::plus()));
  for (int64_t& length : sentences) length = random() % 5;
  return LoD::FromLengths({documents, sentences});
}

TEST_P(Collectives, GathersRaggedBatchesOfAnySize) {
  OnEveryRank([](const Communicator& comm, const Context& ctx) {
    for (int seed = 0; seed < 4; ++seed) {
      std::vector<std::vector<int64_t>> lengths(2);
      Doubles values;
      for (int rank = 0; rank < comm.size(); ++rank) {
        const LoD lod = LoDFor(rank, seed);
        for (const int level : {0, 1}) lengths[level].append_range(lod.lengths(level));
        values.append_range(ValuesFor(rank, lod.row_count() * 3));
      }
      const LoD lod = LoDFor(comm.rank(), seed);
      const DenseTensor mine = TensorFor(ctx, comm.rank(), {lod.row_count(), 3}, kFloat16);
      const LoDTensor all = comm.AllGather(ctx, {seed % 2 == 0 ? mine : Scattered(ctx, mine), lod});
      EXPECT_EQ(all.lod(), LoD::FromLengths(lengths));
      EXPECT_EQ(all.place(), ctx.place());
      EXPECT_TRUE(Holds(all.values(), values));
      if (seed == 3) {
        EXPECT_TRUE(Holds(comm.AllGather(ctx, {mine, LoD()}).values(), values));
      }
    }
  });
}

TEST_P(Collectives, GathersSparseRowsOfAnyCount) {
  OnEveryRank([](const Communicator& comm, const Context& ctx) {
    const auto count_of = [](int rank) -> int64_t { return rank == 1 ? 0 : rank + 3; };
    const auto rows_of = [&](int rank) {
      return ValuesFor(rank, count_of(rank), 1) | std::ranges::to<std::vector<int64_t>>();
    };
    const int rank = comm.rank();
    const SelectedRows all = comm.AllGather(
        ctx, SelectedRows(rows_of(rank), TensorFor(ctx, rank, {count_of(rank), 2}), 13));
    std::vector<int64_t> rows;
    Doubles values;
    for (int each = 0; each < comm.size(); ++each) {
      rows.append_range(rows_of(each));
      values.append_range(ValuesFor(each, count_of(each) * 2));
    }
    EXPECT_EQ(all.shape(), (Shape{13, 2}));
    EXPECT_THAT(all.rows(), testing::ElementsAreArray(rows));
    EXPECT_TRUE(Holds(all.values(), values));
  });
}

}  // namespace
}  // namespace loden::test
