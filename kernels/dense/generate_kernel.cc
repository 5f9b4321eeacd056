// Built without fused multiply-adds, so that every back end gives the same bits.

#include <bit>
#include <cmath>
#include <limits>

#include "loden/framework/kernel.h"
#include "loden/kernels/dense/random.h"

#ifndef __CUDACC__
#include "loden/framework/patterns/cpu/runs.h"
#endif

namespace loden {
namespace {

// A series gives the value at a position: `series(first, i)` is the one at first + i. The second
// part is narrow, since few vector units convert 64-bit integers.

template <typename Word>
struct Constant {
  LODEN_HOST_DEVICE Word operator()(int64_t /*first*/, int /*i*/) const { return word; }

  Word word;
};

// In double, or in an unsigned type that may wrap on the way to values that fit.
template <typename A>
struct Progression {
  LODEN_HOST_DEVICE A operator()(int64_t first, int i) const {
    return start + step * (static_cast<A>(first) + static_cast<A>(i));
  }

  A start;
  A step;
};

template <typename A, typename Distribution>
struct Draws {
  LODEN_HOST_DEVICE random::Pair<A> PairAt(uint64_t pair) const {
    return distribution(random::DrawBits<A>(seed, pair));
  }

  Distribution distribution;
  uint64_t seed;
  uint64_t offset;
};

template <typename T, int kCount, typename Series>
LODEN_HOST_DEVICE void WritePack(device::Pack<T, kCount>& pack, int64_t first,
                                 const Series& series) {
  LODEN_UNROLL
  for (int i = 0; i < kCount; ++i) Store(pack.at, i, series(first, i));
}

// Draws each pair once. A pack starts at an even element.
template <typename T, int kCount, typename A, typename Distribution>
LODEN_HOST_DEVICE void WritePack(device::Pack<T, kCount>& pack, int64_t first,
                                 const Draws<A, Distribution>& draws) {
  const uint64_t position = draws.offset + first;
  const bool is_odd = position % 2 == 1;
  A waiting = is_odd ? draws.PairAt(position / 2).odd : 0;
  LODEN_UNROLL
  for (int i = 0; i < kCount; i += 2) {
    const auto [even, odd] = draws.PairAt((position + i + 1) / 2);
    Store(pack.at, i, is_odd ? waiting : even);
    Store(pack.at, i + 1, is_odd ? even : odd);
    waiting = odd;
  }
}

// A thread a pack.
template <typename T, typename Series>
struct GenerateThread {
  static constexpr int kPack = device::kPackOf<T>;

  LODEN_HOST_DEVICE void operator()(int64_t thread) const {
    const int64_t first = thread * kPack;
    device::Pack<T, kPack> pack;
    WritePack(pack, first, series);
    pack.Store(out + first, static_cast<int>(Min<int64_t>(count - first, kPack)));
  }

  T* out;
  int64_t count;
  Series series;
};

#ifndef __CUDACC__

// What a buffer on the stack holds.
constexpr int kRun = 1024;

// Sets `count` elements to the values from `first` on.
template <typename T, typename Series>
void WriteRun(T* to, int64_t first, int count, Series series) {
  RunVectorized([=](auto /*bytes*/) {
    T* const run = to;
    const Series local = series;
#pragma omp simd
    for (int i = 0; i < count; ++i) Store(run, i, local(first, i));
  });
}

// Draws each pair once, in whole vectors.
template <typename A, typename Distribution>
void DrawPairs(A* to, uint64_t first, int count, const Draws<A, Distribution>& draws) {
  RunVectorized([&](auto /*bytes*/) {
    const int whole = RoundUp(count, 16);
#pragma omp simd
    for (int i = 0; i < whole; ++i) {
      const auto [even, odd] = draws.PairAt(first + i);
      to[2 * i] = even;
      to[2 * i + 1] = odd;
    }
  });
}

template <typename T, typename A, typename Distribution>
void WriteRun(T* to, int64_t first, int count, Draws<A, Distribution> draws) {
  alignas(64) A values[kRun];
  for (int done = 0; done < count;) {
    const uint64_t position = draws.offset + first + done;
    const auto skipped = static_cast<int>(position % 2);
    const int run = std::min(count - done, kRun - skipped);
    DrawPairs(values, position / 2, CeilDiv(skipped + run, 2), draws);
    cpu::ConvertRun(to + done, kDataTypeOf<T>, values + skipped, kDataTypeOf<A>, run);
    done += run;
  }
}

// Calls `write(to, first, count)` for each run. A large output goes past the cache.
void WriteRuns(const Context& ctx, void* out, int64_t count, int64_t element_bytes,
               FunctionRef<void(void*, int64_t, int)> write) {
  const auto at = [&](int64_t i) { return static_cast<std::byte*>(out) + i * element_bytes; };
  // No input takes its share of the cache, so the output may be twice as large as usual.
  const bool streaming = cpu::BypassesCache(count * element_bytes / 2);
  cpu::RunRanges(ctx, count, 1, [&](int64_t first, int64_t last) {
    if (!streaming) return write(at(first), first, static_cast<int>(last - first));
    alignas(64) std::byte stage[kRun * sizeof(Complex128)];
    for (; first < last; first += kRun) {
      const auto run = static_cast<int>(std::min<int64_t>(kRun, last - first));
      write(stage, first, run);
      cpu::StreamBytes(at(first), stage, run * element_bytes);
    }
    cpu::FinishStreaming();
  });
}

#endif  // __CUDACC__

// Writes a contiguous tensor whose elements have the size of a T.
template <typename T, typename Series>
void WriteSeries(const Context& ctx, const DenseTensor& tensor, const Series& series) {
  Launch launch(ctx);
  auto* out = static_cast<T*>(launch.WriteBytes(tensor));
#ifndef __CUDACC__
  if (ctx.place().is_cpu()) {
    return WriteRuns(ctx, out, tensor.numel(), sizeof(T), [&](void* to, int64_t first, int count) {
      WriteRun(static_cast<T*>(to), first, count, series);
    });
  }
#endif
  using Thread = GenerateThread<T, Series>;
  device::RunThreads(launch, CeilDiv<int64_t>(tensor.numel(), Thread::kPack),
                     Thread{out, tensor.numel(), series});
}

template <typename T, typename Series>
DenseTensor Generate(const Context& ctx, const Shape& shape, DataType dtype, const Series& series,
                     Out out) {
  DenseTensor result = out.GetPacked(ctx, shape, dtype, {});
  WriteSeries<T>(ctx, result, series);
  if (out.given() != nullptr) result = out.Deliver(ctx, result);
  return result;
}

// What holds a T's bits, so that types of one size share their code.
template <typename T>
using WordOf = std::conditional_t<
    sizeof(T) <= 2, std::conditional_t<sizeof(T) == 1, uint8_t, uint16_t>,
    std::conditional_t<sizeof(T) == 4, uint32_t, std::conditional_t<sizeof(T) == 8, uint64_t, T>>>;

template <std::integral T>
void RequireHolds(double value) {
  using Limits = std::numeric_limits<T>;
  LODEN_REQUIRE(value == std::trunc(value) && value >= static_cast<double>(Limits::min()) &&
                    value < std::ldexp(1.0, Limits::digits),
                kInvalidArgument, kDataTypeOf<T>, " cannot hold ", value);
}

template <typename T>
DenseTensor FillKernel(const Context& ctx, const Dims& shape, double value, DataType dtype,
                       Out out) {
  if constexpr (std::integral<T> && !std::same_as<T, bool>) RequireHolds<T>(value);
  const Constant<WordOf<T>> constant{std::bit_cast<WordOf<T>>(Convert<T>(value))};
  DenseTensor result = out.Get(ctx, shape, dtype);
  if (result.is_contiguous()) {
    WriteSeries<WordOf<T>>(ctx, result, constant);
  } else {
    Copy(ctx, result, Generate<WordOf<T>>(ctx, {}, dtype, constant, {}));
  }
  return result;
}

int64_t CountSteps(double start, double stop, double step) {
  LODEN_REQUIRE(std::isfinite(start) && std::isfinite(stop) && std::isfinite(step) && step != 0,
                kInvalidArgument, "cannot go from ", start, " to ", stop, " in steps of ", step);
  const auto is_short = [&](double steps) {
    return step > 0 ? start + step * steps < stop : start + step * steps > stop;
  };
  if (!is_short(0)) return 0;
  const double count = std::max(std::ceil((stop - start) / step), 1.0);
  LODEN_REQUIRE(count < 0x1p63, kOutOfRange, "from ", start, " to ", stop, " in steps of ", step,
                " are too many values");
  // The quotient may have been rounded up past a whole number.
  return static_cast<int64_t>(count) - (is_short(count - 1) ? 0 : 1);
}

template <typename T>
DenseTensor ArangeKernel(const Context& ctx, double start, double stop, double step, DataType dtype,
                         Out out) {
  const int64_t count = CountSteps(start, stop, step);
  if constexpr (std::integral<T>) {
    LODEN_REQUIRE(start == std::trunc(start) && step == std::trunc(step), kInvalidArgument, dtype,
                  " needs a whole start and step, not ", start, " and ", step);
    if (count > 0) {
      RequireHolds<T>(start);
      RequireHolds<T>(start + step * static_cast<double>(count - 1));
    }
    using A = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;
    const auto wrap = [](double whole) {
      return static_cast<A>(whole < 0 ? 0 - Convert<uint64_t>(-whole) : Convert<uint64_t>(whole));
    };
    return Generate<WordOf<T>>(ctx, {count}, dtype, Progression<A>{wrap(start), wrap(step)}, out);
  } else {
    return Generate<T>(ctx, {count}, dtype, Progression<double>{start, step}, out);
  }
}

template <typename T, typename Distribution>
DenseTensor Draw(const Context& ctx, const Dims& shape, int64_t seed, int64_t offset,
                 const Distribution& distribution, DataType dtype, Out out) {
  LODEN_REQUIRE(offset >= 0, kInvalidArgument, "the offset is negative: ", offset);
  const Draws<ComputeType<T>, Distribution> draws{distribution, static_cast<uint64_t>(seed),
                                                  static_cast<uint64_t>(offset)};
  return Generate<T>(ctx, shape, dtype, draws, out);
}

// The greatest T that is below `bound`, or that is at most `bound`.
template <typename T>
ComputeType<T> Below(double bound, bool or_equal) {
  const T nearest = Convert<T>(bound);
  const auto value = Convert<ComputeType<T>>(nearest);
  if (value < bound || (or_equal && value == bound)) return value;
  // The bits hold a sign and a magnitude.
  const auto bits = std::bit_cast<WordOf<T>>(value == 0 ? Convert<T>(-0.0) : nearest);
  return std::bit_cast<T>(static_cast<WordOf<T>>(value > 0 ? bits - 1 : bits + 1));
}

template <typename T>
bool IsFiniteIn(double value) {
  return std::isfinite(Convert<double>(Convert<T>(value)));
}

template <typename T>
DenseTensor UniformKernel(const Context& ctx, const Dims& shape, int64_t seed, int64_t offset,
                          double low, double high, DataType dtype, Out out) {
  using A = ComputeType<T>;
  LODEN_REQUIRE(IsFiniteIn<T>(low) && IsFiniteIn<T>(high) && IsFiniteIn<A>(high - low),
                kInvalidArgument, "the range [", low, ", ", high, ") is not finite in ", dtype);
  const random::UniformPairs<A> uniform{static_cast<A>(low), static_cast<A>(high - low),
                                        -Below<T>(-low, true), Below<T>(high, false)};
  LODEN_REQUIRE(uniform.least <= uniform.greatest, kInvalidArgument, "the range [", low, ", ", high,
                ") holds no ", dtype, " value");
  return Draw<T>(ctx, shape, seed, offset, uniform, dtype, out);
}

template <typename T>
DenseTensor NormalKernel(const Context& ctx, const Dims& shape, int64_t seed, int64_t offset,
                         double mean, double deviation, DataType dtype, Out out) {
  using A = ComputeType<T>;
  LODEN_REQUIRE(IsFiniteIn<T>(mean) && IsFiniteIn<T>(deviation) && deviation >= 0, kInvalidArgument,
                "there is no normal distribution of ", dtype, " with mean ", mean,
                " and deviation ", deviation);
  const random::NormalPairs<A> normal{static_cast<A>(mean), static_cast<A>(deviation)};
  return Draw<T>(ctx, shape, seed, offset, normal, dtype, out);
}

LODEN_REGISTER_KERNEL("fill", FillKernel, AllTypes, "shape", "value",
                      Parameter("dtype", DataType::kFloat32), "out");
LODEN_REGISTER_KERNEL("arange", ArangeKernel, NumberTypes, "start", "stop", Parameter("step", 1.0),
                      Parameter("dtype", DataType::kFloat32), "out");
LODEN_REGISTER_KERNEL("uniform", UniformKernel, FloatTypes, "shape", "seed", Parameter("offset", 0),
                      Parameter("low", 0.0), Parameter("high", 1.0),
                      Parameter("dtype", DataType::kFloat32), "out");
LODEN_REGISTER_KERNEL("normal", NormalKernel, FloatTypes, "shape", "seed", Parameter("offset", 0),
                      Parameter("mean", 0.0), Parameter("deviation", 1.0),
                      Parameter("dtype", DataType::kFloat32), "out");

}  // namespace
}  // namespace loden
