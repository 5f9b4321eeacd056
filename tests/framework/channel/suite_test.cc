// What every channel promises.

#include <unistd.h>

#include <fstream>
#include <future>
#include <iostream>
#include <random>

#include "every_channel.h"
#include "loden/framework/creation.h"
#include "loden/memory/copy.h"

namespace loden::test {
namespace {

using std::nullopt;
using testing::Each;
using testing::ElementsAre;
using testing::Eq;

// More than any channel has under way at once, and not a multiple of any piece.
constexpr size_t kManyPieces = (37 << 20) + 5;
constexpr size_t kSomePieces = (2 << 20) + 3;

LODEN_CHANNEL_SUITE(EveryChannel, Kinds());
LODEN_CHANNEL_SUITE(BetweenProcesses, Kinds(&Kind::in_two_processes));
LODEN_CHANNEL_SUITE(OnADevice, Kinds([](const Kind& kind) { return kind.backend != "cpu"; }));

TEST_P(EveryChannel, CarriesEverySize) {
  OnBothEnds([](End& end) {
    for (const size_t bytes : std::vector<size_t>{0, 1, 96, 97, 4096, (16 << 10) + 1, 100'000,
                                                  1 << 20, (1 << 20) + 1, kManyPieces, 0, 7}) {
      if (end.is_first()) {
        end.SendAndWait(end.Filled(bytes, bytes));
        continue;
      }
      // Unaligned, and with neighbours that must not change.
      const auto size = static_cast<int64_t>(bytes);
      const DenseTensor whole = end.Blank(bytes + 2);
      end.ReceiveAndWait(whole.Slice(0, 1, size + 1));
      EXPECT_TRUE(End::Holds(whole.Slice(0, 1, size + 1), bytes)) << bytes;
      EXPECT_THAT(ToVector<uint8_t>(whole.Slice(0, 0, 1)), ElementsAre(0));
      EXPECT_THAT(ToVector<uint8_t>(whole.Slice(0, size + 1, size + 2)), ElementsAre(0));
    }
  });
}

TEST_P(EveryChannel, MatchesInOrderInBothDirectionsAtOnce) {
  OnBothEnds([](End& end) {
    constexpr int kCount = 100;
    std::mt19937 random(8);
    std::vector<DenseTensor> received;
    for (int i = 0; i < kCount; ++i) {
      for (int sender = 0; sender < 2; ++sender) {
        const size_t most = i % 40 == 7 ? kSomePieces : size_t{1} << random() % 18;
        const size_t bytes = random() % most;
        if (sender == end.side.number) {
          end.Send(end.Filled(bytes, 2 * i + sender), end.sends.Next());
        } else {
          received.push_back(end.Blank(bytes));
        }
      }
    }
    for (const DenseTensor& tensor : received) end.Receive(tensor, end.receives.Next());
    EXPECT_THAT(end.sends.Await(), Each(Eq(nullopt)));
    EXPECT_THAT(end.receives.Await(), Each(Eq(nullopt)));
    for (int i = 0; i < kCount; ++i) {
      EXPECT_TRUE(End::Holds(received[i], 2 * i + 1 - end.side.number)) << i;
    }
  });
}

TEST_P(EveryChannel, ServesASendingAndAReceivingThread) {
  OnBothEnds([](End& end) {
    constexpr int kCount = 20;
    constexpr size_t kBytes = 70'000;
    std::vector<DenseTensor> sent;
    sent.reserve(kCount);
    for (int i = 0; i < kCount; ++i) sent.push_back(end.Filled(kBytes, 2 * i + end.side.number));
    auto sending = std::async(std::launch::async, [&] {
      for (const DenseTensor& tensor : sent) end.SendAndWait(tensor);
    });
    const DenseTensor received = end.Blank(kBytes);
    for (int i = 0; i < kCount; ++i) {
      end.ReceiveAndWait(received);
      EXPECT_TRUE(End::Holds(received, 2 * i + 1 - end.side.number)) << i;
    }
    sending.get();
  });
}

TEST_P(EveryChannel, BothEndsLearnOfAMismatchAndGoOn) {
  OnBothEnds([](End& end) {
    const std::vector<std::pair<size_t, size_t>> lengths = {
        {12, 16}, {12, 20},         {16, 12},         {0, 1},
        {1, 0},   {kSomePieces, 5}, {5, kSomePieces}, {kSomePieces, kSomePieces + 1}};
    for (const auto& [sent, expected] : lengths) {
      const DenseTensor tensor = end.is_first() ? end.Filled(sent, 1) : end.Filled(expected, 2);
      try {
        end.is_first() ? end.SendAndWait(tensor) : end.ReceiveAndWait(tensor);
        ADD_FAILURE() << sent << " bytes matched " << expected;
      } catch (const ChannelError& error) {
        EXPECT_EQ(error.reason(), Reason::kLengthMismatch);
        EXPECT_EQ(error.what(), StrCat(sent, " bytes were sent to a buffer of ", expected));
      }
      EXPECT_TRUE(End::Holds(tensor, end.is_first() ? 1 : 2));
    }
    const DenseTensor last = end.is_first() ? end.Filled(kSomePieces, 3) : end.Blank(kSomePieces);
    end.is_first() ? end.SendAndWait(last) : end.ReceiveAndWait(last);
    EXPECT_TRUE(End::Holds(last, 3));
  });
}

// With nothing that could match: one end closes, and everything fails at both.
void CloseWithPending(End& end, bool are_sends) {
  for (const size_t bytes : std::vector<size_t>{0, 10, kSomePieces, 10}) {
    are_sends ? end.Send(end.Filled(bytes, 1), end.sends.Next())
              : end.Receive(end.Blank(bytes), end.receives.Next());
  }
  end.side.Meet();
  if (end.is_first()) end.Close();
  const Reason reason = end.is_first() ? Reason::kClosed : Reason::kPeerGone;
  EXPECT_THAT((are_sends ? end.sends : end.receives).Await(), Each(reason));
  end.Send(end.Blank(1), end.sends.Next());
  EXPECT_EQ(end.sends.Await().back(), reason);
  EXPECT_EQ(ReasonOf([&] { end.ReceiveAndWait(end.Blank(1)); }), reason);
}

TEST_P(EveryChannel, CloseFailsPendingSends) {
  OnBothEnds([](End& end) { CloseWithPending(end, /*are_sends=*/true); });
}

TEST_P(EveryChannel, CloseFailsPendingReceives) {
  OnBothEnds([](End& end) { CloseWithPending(end, /*are_sends=*/false); });
}

TEST_P(EveryChannel, CloseWakesThoseWhoWait) {
  OnBothEnds([](End& end) {
    const DenseTensor tensor = end.Blank(10);
    const auto wait = [&] { return ReasonOf([&] { end.ReceiveAndWait(tensor); }); };
    auto first = std::async(std::launch::async, wait);
    auto second = std::async(std::launch::async, wait);
    std::this_thread::sleep_for(5ms);
    if (end.is_first()) end.Close();
    EXPECT_EQ(first.get(), end.is_first() ? Reason::kClosed : Reason::kPeerGone);
    EXPECT_EQ(second.get(), end.is_first() ? Reason::kClosed : Reason::kPeerGone);
  });
}

// Keeps transfers going in both directions, and returns once one has arrived and more are pending.
void StartTraffic(End& end) {
  const DenseTensor from = end.Filled(kSomePieces, 1);
  const DenseTensor to = end.Blank(kSomePieces);
  end.side.Meet();
  for (int i = 0; i < 200; ++i) {
    end.Send(from, end.sends.Next());
    end.Receive(to, end.receives.Next());
  }
  // The peer has none to match this, however fast the others are.
  end.Receive(to, end.receives.Next());
  EXPECT_TRUE(Eventually([&] { return end.receives.fired() > 0; }));
}

void ExpectSuccessesAndThenOnly(Reason reason, const std::vector<std::optional<Reason>>& reasons) {
  const auto first_failure = std::ranges::find_if(reasons, &std::optional<Reason>::has_value);
  EXPECT_THAT(std::vector(first_failure, reasons.end()), Each(reason));
}

TEST_P(EveryChannel, DestroyingItMidTransferFiresEveryCallback) {
  OnBothEnds([](End& end) {
    StartTraffic(end);
    end.side.Meet();
    if (end.is_first()) {
      end.Destroy();
      EXPECT_EQ(end.sends.fired() + end.receives.fired(), 401);
    }
    const Reason reason = end.is_first() ? Reason::kClosed : Reason::kPeerGone;
    ExpectSuccessesAndThenOnly(reason, end.sends.Await());
    ExpectSuccessesAndThenOnly(reason, end.receives.Await());
    EXPECT_EQ(end.receives.Await().back(), reason);
  });
}

TEST_P(BetweenProcesses, APeerKilledMidTransferFailsAllAndLeavesNothing) {
  OnBothEnds([](End& end) {
    StartTraffic(end);
    end.side.Meet();
    if (!end.is_first()) end.side.AwaitDeath();
    end.side.KillPeer();
    const auto killed = std::chrono::steady_clock::now();
    ExpectSuccessesAndThenOnly(Reason::kPeerGone, end.sends.Await());
    ExpectSuccessesAndThenOnly(Reason::kPeerGone, end.receives.Await());
    const std::chrono::duration<double, std::milli> took =
        std::chrono::steady_clock::now() - killed;
    std::cout << "all had failed " << took.count() << " ms after the peer's death\n";
    EXPECT_EQ(end.receives.Await().back(), Reason::kPeerGone);
    EXPECT_TRUE(Eventually([] { return CountSharedMemory() == 0; }));
  });
}

TEST_P(EveryChannel, ADeadlineFailsAllThatIsPending) {
  OnBothEnds([](End& end) {
    end.Receive(end.Blank(10), end.receives.Next());
    end.side.Meet();
    if (end.is_first()) end.Receive(end.Blank(10), end.receives.Next(), 10ms);
    EXPECT_THAT(end.receives.Await(), Each(end.is_first() ? Reason::kDeadline : Reason::kPeerGone));
  });
}

TEST_P(EveryChannel, TheDeadlineOfAFinishedTransferIsForgotten) {
  OnBothEnds([](End& end) {
    const DenseTensor tensor = end.Blank(10);
    end.side.Meet();
    const Deadline deadline = 100ms;
    const auto transfer = [&](Deadline until) {
      return ReasonOf(
          [&] { end.is_first() ? end.SendAndWait(tensor, until) : end.ReceiveAndWait(tensor); });
    };
    if (transfer(deadline)) GTEST_SKIP() << "the machine was too busy to meet the deadline";
    std::this_thread::sleep_until(deadline.time());
    EXPECT_NE(transfer(kPatience), Reason::kDeadline);
  });
}

TEST_P(EveryChannel, ACallbackMayUseAndDestroyTheChannel) {
  OnBothEnds([](End& end) {
    const DenseTensor tensor = end.is_first() ? end.Filled(1000, 5) : end.Blank(1000);
    if (end.is_first()) {
      end.SendAndWait(tensor);
      const DenseTensor echo = end.Blank(1000);
      end.ReceiveAndWait(echo);
      EXPECT_TRUE(End::Holds(echo, 5));
      return;
    }
    std::promise<void> asked;
    end.Receive(tensor, [&, is_asked = asked.get_future()](const ChannelResult<>& result) {
      is_asked.wait();
      EXPECT_TRUE(result);
      end.SendAndWait(tensor);
      end.Destroy();
    });
    end.Receive(tensor, end.receives.Next());
    asked.set_value();
    EXPECT_NE(end.receives.Await()[0], nullopt);
  });
}

// A thread that spun would be running, and one that polled would be switched in and out.
TEST_P(EveryChannel, SleepsWhileItWaits) {
  OnBothEnds([](End& end) {
    const DenseTensor tensor = end.Blank(10);
    end.ctx.Synchronize();
    std::promise<pid_t> thread;
    const auto note_thread = [&](const ChannelResult<>& /*result*/) { thread.set_value(gettid()); };
    end.is_first() ? end.Send(tensor, note_thread) : end.Receive(tensor, note_thread);
    end.Receive(tensor, end.receives.Next());
    const std::string path = StrCat("/proc/self/task/", thread.get_future().get(), "/status");
    const auto activity = [&] {
      std::ifstream status(path);
      std::string lines;
      for (std::string line; std::getline(status, line);) {
        if (line.starts_with("State:") || line.contains("ctxt_switches")) lines += line;
      }
      return lines;
    };
    EXPECT_TRUE(Eventually([&] {
      const std::string before = activity();
      std::this_thread::sleep_for(50ms);
      return before.contains("sleeping") && activity() == before;
    })) << activity();
    EXPECT_EQ(end.receives.fired(), 0);
    end.side.Meet();
  });
}

// Holds back a stream of any back end.
class Hold {
 public:
  explicit Hold(const Stream& stream) {
    stream.Enqueue(
        [released = release_.get_future().share()] { released.wait_for(kPatience / 3); });
  }
  void Release() { release_.set_value(); }

 private:
  std::promise<void> release_;
};

TEST_P(OnADevice, ComesAfterTheWorkOnItsBuffersStream) {
  OnBothEnds([](End& end) {
    const DenseTensor tensor = end.Blank(kSomePieces);
    Allocation& memory = *tensor.storage().allocation();
    // Pinning memory may wait for the whole device, so get that over with.
    end.is_first() ? end.SendAndWait(tensor) : end.ReceiveAndWait(tensor);
    // For the first transfer the sender's stream is late, and for the second the receiver's.
    for (const bool is_late : {end.is_first(), !end.is_first()}) {
      end.ctx.Synchronize();
      end.side.Meet();
      std::optional<Hold> hold;
      if (is_late) hold.emplace(end.ctx.stream());
      const uint8_t value = is_late == end.is_first() ? 1 : 2;
      FillBytes(end.ctx.stream(), memory, 0, kSomePieces, end.is_first() ? value : 99);
      Outcomes outcomes;
      end.is_first() ? end.Send(tensor, outcomes.Next()) : end.Receive(tensor, outcomes.Next());
      std::this_thread::sleep_for(10ms);
      EXPECT_EQ(outcomes.fired(), 0);
      end.side.Meet();
      if (hold) hold->Release();
      EXPECT_THAT(outcomes.Await(), ElementsAre(nullopt));
      EXPECT_TRUE(ToVector<uint8_t>(tensor) == std::vector(kSomePieces, value));
    }
  });
}

TEST_P(OnADevice, ClosesWhileItsBuffersStreamIsHeldUp) {
  OnBothEnds([](End& end) {
    const DenseTensor tensor = end.Blank(kSomePieces);
    if (!end.is_first()) {
      EXPECT_EQ(ReasonOf([&] { end.ReceiveAndWait(tensor); }), Reason::kPeerGone);
      return;
    }
    Hold hold(end.ctx.stream());
    EXPECT_EQ(ReasonOf([&] { end.SendAndWait(tensor, 20ms); }), Reason::kDeadline);
    EXPECT_FALSE(end.ctx.stream().Record().IsDone());
    hold.Release();
  });
}

TEST_P(OnADevice, SendsNothingThatAFailedStreamProduced) {
  OnBothEnds([](End& end) {
    const DenseTensor tensor = end.Blank(10);
    if (!end.is_first()) {
      EXPECT_EQ(ReasonOf([&] { end.ReceiveAndWait(tensor); }), Reason::kPeerGone);
      return;
    }
    end.ctx.stream().Enqueue([] { Throw(ErrorCode::kOutOfRange, "a bad index"); });
    EXPECT_THAT([&] { end.SendAndWait(tensor); },
                testing::ThrowsMessage<ChannelError>(testing::HasSubstr("a bad index")));
  });
}

}  // namespace
}  // namespace loden::test
