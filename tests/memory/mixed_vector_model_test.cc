// MixedVector against plain models: of its transfers, and of std::vector.

#include <gtest/gtest.h>

#include <array>
#include <bitset>
#include <list>
#include <tuple>

#include "tests/memory/vector_kernels.h"

namespace loden::test {
namespace {

constexpr int kSides = 3;  // The host and two devices.
constexpr int kHost = 0;
enum Kind { kRead, kWrite, kOverwrite, kKinds };

// Which sides are current, and what keeping them so must cost.
struct TransferModel {
  void Access(int side, Kind kind) {
    if (!current[side] && kind != kOverwrite) {
      ++(side == kHost ? downloads : current[kHost] ? uploads : peer_copies);
    }
    if (kind != kRead) current.reset();
    current.set(side);
  }

  std::bitset<kSides> current = 1 << kHost;
  int64_t uploads = 0;
  int64_t downloads = 0;
  int64_t peer_copies = 0;
};

constexpr int kLength = 5;
constexpr int kAccesses = kSides * kKinds;

// The digits of `code` are the accesses. It checks after each, so it covers shorter sequences too.
void CheckSequence(int code, const std::array<Stream, kSides>& streams) {
  const sim::Counters before = sim::ReadCounters();
  Ints values = {1, 2, 3};
  Vector vector = values;
  TransferModel model;
  std::array<Ints, kLength + 1> seen;
  std::array<Ints, kLength + 1> expected;
  for (int step = 0, rest = code; step < kLength; ++step, rest /= kAccesses) {
    const int side = rest % kSides;
    const auto kind = static_cast<Kind>(rest / kSides % kKinds);
    if (kind == kRead) {
      LaunchLook(streams[side], vector, seen[step]);
      expected[step] = values;
    } else if (kind == kWrite) {
      LaunchAdd(streams[side], vector, 10 << step);
      Add(values, 10 << step);
    } else {
      LaunchIota(streams[side], vector, values.size(), 1000 * step);
      values = Iota(values.size(), 1000 * step);
    }
    model.Access(side, kind);
    const sim::Counters cost = sim::ReadCounters() - before;
    EXPECT_EQ(std::tuple(cost.uploads, cost.downloads, cost.peer_copies, cost.local_copies),
              std::tuple(model.uploads, model.downloads, model.peer_copies, int64_t{0}));
    for (int other = 0; other < kSides; ++other) {
      EXPECT_EQ(vector.IsCurrent(streams[other].place()), model.current[other]);
    }
  }
  LaunchLook(streams[code % kSides], vector, seen.back());
  expected.back() = values;
  for (const Stream& stream : streams) stream.Synchronize();
  EXPECT_EQ(seen, expected);
}

TEST(MixedVectorModel, EverySequenceOfUpToFiveAccesses) {
  constexpr int kSequences = kAccesses * kAccesses * kAccesses * kAccesses * kAccesses;
  constexpr int kStride = kUnderTsan ? 13 : 1;  // TSan is ten times slower, and gets a sample.
  const std::array streams = {Stream(), Stream::Create(Sim(0)), Stream::Create(Sim(1))};
  for (int code = 0; code < kSequences; code += kStride) {
    CheckSequence(code, streams);
    ASSERT_FALSE(HasFailure()) << "sequence " << code;
  }
}

// Does the same random things to MixedVectors and to std::vectors.
class Twins {
 public:
  explicit Twins(uint64_t seed) : random_(seed) {}

  void Step() {
    Pair& pair = random_.Pick(pairs_);
    Pair& other = random_.Pick(pairs_);
    switch (random_.Below(5)) {
      case 0:
        UseDevice(pair);
        break;
      case 1:
        Combine(pair, other);
        break;
      default:
        Change(pair);
    }
    ASSERT_EQ(pair.mixed.size(), pair.plain.size());
    ASSERT_EQ(pair.mixed.empty(), pair.plain.empty());
    ASSERT_GE(pair.mixed.capacity(), pair.plain.size());
    // Only now and then, since looking makes a copy current.
    if (random_.OneIn(4)) Check(other);
  }

  void CheckAll() {
    for (const Pair& pair : pairs_) Check(pair);
  }

 private:
  struct Pair {
    Vector mixed;
    Ints plain;
  };

  const Stream& AnyStream() { return random_.Pick(streams_); }
  int AnyValue() { return static_cast<int>(random_.Below(100)); }

  void Check(const Pair& pair) { EXPECT_EQ(SeenOn(AnyStream(), pair.mixed), pair.plain); }

  void UseDevice(Pair& pair) {
    const int value = AnyValue();
    switch (random_.Below(4)) {
      case 0:
        LaunchAdd(AnyStream(), pair.mixed, value);
        return Add(pair.plain, value);
      case 1:
        pair.plain = Iota(random_.Below(30), value);
        return LaunchIota(AnyStream(), pair.mixed, pair.plain.size(), value);
      case 2:
        return pair.mixed.Prefetch(AnyStream());
      default:
        pair.mixed.ReadOn(At(AnyStream()));
    }
  }

  void Combine(Pair& pair, Pair& other) {
    switch (random_.Below(6)) {
      case 0:
        pair = other;
        break;
      case 1:
        pair = Pair(std::exchange(other, {}));
        break;
      case 2:
        swap(pair.mixed, other.mixed);
        return swap(pair.plain, other.plain);
      case 3:
        EXPECT_EQ(pair.mixed == other.mixed, pair.plain == other.plain);
        EXPECT_EQ(pair.mixed <=> other.mixed, pair.plain <=> other.plain);
        break;
      case 4:
        pair.mixed.assign_range(other.mixed);
        pair.plain = other.plain;
        break;
      default:
        const size_t at = random_.Below(pair.plain.size() + 1);
        const Ints inserted = other.plain;
        pair.mixed.insert_range(pair.mixed.begin() + at, other.mixed);
        pair.plain.insert(pair.plain.begin() + at, inserted.begin(), inserted.end());
    }
  }

  void Change(Pair& pair) {
    Vector& mixed = pair.mixed;
    Ints& plain = pair.plain;
    const int x = AnyValue();
    const size_t count = random_.Below(12);
    const size_t at = random_.Below(plain.size() + 1);
    const size_t end = at + random_.Below(plain.size() - at + 1);
    const Ints values = Iota(count, x);
    const std::list<int> list(values.begin(), values.end());
    const auto both = [&](const auto& change) {
      change(mixed);
      change(plain);
    };
    const auto same_result = [&](const auto& change) { EXPECT_EQ(change(mixed), change(plain)); };
    const auto same_position = [&](const auto& change) {
      same_result([&](auto& v) {
        const auto position = change(v, v.begin() + at);
        return position - v.begin();
      });
    };

    constexpr size_t kForAnySize = 22;
    switch (random_.Below(at < plain.size() ? kForAnySize + 9 : kForAnySize)) {
      case 0:
        return both([&](auto& v) { v.assign(count, x); });
      case 1:
        return both([&](auto& v) { v.assign(list.begin(), list.end()); });
      case 2:
        return both([&](auto& v) { v.assign({x, 1}); });
      case 3:
        return both([&](auto& v) { v = {x, 2, 3}; });
      case 4:
        return both([&](auto& v) { v.push_back(x); });
      case 5:
        return same_result([&](auto& v) -> int { return v.emplace_back(x) += 1; });
      case 6:
        return same_position([&](auto& v, auto it) { return v.insert(it, x); });
      case 7:
        return same_position([&](auto& v, auto it) { return v.insert(it, count, x); });
      case 8:
        return same_position([&](auto& v, auto it) { return v.insert(it, {x, 4}); });
      case 9:
        return same_position(
            [&](auto& v, auto it) { return v.insert(it, values.begin(), values.end()); });
      case 10:
        return same_position([&](auto& v, auto it) { return v.emplace(it, x); });
      case 11:
        return same_position([&](auto& v, auto it) { return v.erase(it, it + (end - at)); });
      case 12:
        return both([&](auto& v) { v.resize(at + count); });
      case 13:
        return both([&](auto& v) { v.resize(at + count, x); });
      case 14:
        return both([&](auto& v) { v.clear(); });
      case 15:
        mixed.reserve(4 * count);
        EXPECT_GE(mixed.capacity(), 4 * count);
        return;
      case 16:
        mixed.shrink_to_fit();
        EXPECT_EQ(mixed.capacity(), plain.size());
        return;
      case 17:
        return same_result([&](auto& v) { return erase_if(v, [](int y) { return y % 3 == 0; }); });
      case 18:
        mixed.append_range(list);
        plain.insert(plain.end(), list.begin(), list.end());
        return;
      case 19:
        std::ranges::reverse(mixed.HostWrite(at, end - at));
        return std::reverse(plain.begin() + at, plain.begin() + end);
      case 20:
        std::ranges::copy(values, mixed.HostOverwrite(count).begin());
        plain = values;
        return;
      case 21:
        return same_result([&](auto& v) {
          return std::pair(Ints(v.crbegin(), v.crend()), Ints(v.cbegin(), v.cend()));
        });
      case 22:
        return both([&](auto& v) { v.pop_back(); });
      case 23:
        return same_position([&](auto& v, auto it) { return v.erase(it); });
      case 24:
        return both([&](auto& v) { v[at] = x; });
      case 25:
        return same_result([&](auto& v) -> int { return v.at(at)++; });
      case 26:
        return both([&](auto& v) { v.front() = v.back(); });
      case 27:
        return both([&](auto& v) { v.push_back(v[at]); });
      case 28:
        return same_result([&](auto& v) { return erase(v, int{v[at]}); });
      case 29:
        return both([&](auto& v) {
          using std::swap;
          swap(v[at], v.back());
        });
      default:
        return same_result([&](const auto& v) {
          return std::tuple(v[at], v.at(at), v.front(), v.back(), *v.data());
        });
    }
  }

  Random random_;
  std::array<Stream, 4> streams_ = {Stream(), Stream::Create(Sim(0)), Stream::Create(Sim(0)),
                                    Stream::Create(Sim(1))};
  std::array<Pair, 3> pairs_;
};

TEST(MixedVectorModel, EveryMethodMatchesStdVectorAmongDeviceAccessesAndCopies) {
  for (uint64_t seed = 1; seed <= (kUnderTsan ? 20 : 100); ++seed) {
    const sim::ScopedOptions options(
        {.max_delay = std::chrono::microseconds(seed % 5 == 0 ? 50 : 0), .delay_seed = seed});
    Twins twins(seed);
    for (int step = 0; step < 500; ++step) {
      twins.Step();
      ASSERT_FALSE(HasFailure()) << "seed " << seed << ", step " << step;
    }
    twins.CheckAll();
  }
}

}  // namespace
}  // namespace loden::test
