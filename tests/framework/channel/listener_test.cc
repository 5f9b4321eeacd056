// Who gets in, and what a peer that breaks the protocol can do.

#include "loden/framework/channel/listener.h"

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <future>
#include <random>

#include "loden/framework/channel/channel.h"
#include "loden/framework/channel/pipe/endpoint.h"
#include "loden/framework/channel/pipe/terms.h"
#include "loden/framework/channel/wire.h"
#include "loden/tests/kit/errors.h"
#include "peer.h"

namespace loden::test {
namespace {

using channel::Connection;
using channel::Endpoint;
using channel::MessageHeader;
using channel::WireWriter;

void ExpectToServe(Listener& listener, const PipeOptions& options = {}) {
  const auto client = Pipe::Connect(listener.url(), options);
  client->Send({.payload = "hello"});
  EXPECT_EQ(listener.Accept(kPatience)->ReceiveAndWait(kPatience).payload, "hello");
}

TEST(Listener, ChecksItsUrl) {
  for (const char* url : {"", "loader", "http://a:1", "tcp://", "tcp://a", "tcp://a:", "tcp://a:1x",
                          "tcp://a:65536", "tcp://a:-1"}) {
    LODEN_EXPECT_ERROR(Listener(url, {.secret = "s"}), kInvalidArgument, "not a pipe's URL");
  }
  LODEN_EXPECT_ERROR(Listener("local://" + std::string(81, 'x')), kOutOfRange, "limit of 80");
  LODEN_EXPECT_ERROR(Listener("tcp://:0"), kInvalidArgument, "needs a secret");
}

TEST(Listener, HoldsItsUrlUntilItIsClosed) {
  Listener listener("local://");
  LODEN_EXPECT_ERROR(Listener(listener.url()), kAlreadyExists, listener.url());
  EXPECT_EQ(ReasonOf([&] { listener.Accept(1ms); }), Reason::kDeadline);
  ExpectToServe(listener);
  auto waiting =
      std::async(std::launch::async, [&] { return ReasonOf([&] { listener.Accept(); }); });
  listener.Close();
  EXPECT_EQ(waiting.get(), Reason::kClosed);
  EXPECT_EQ(ReasonOf([&] { Pipe::Connect(listener.url()); }), Reason::kRefused);
  Listener again(listener.url());
  ExpectToServe(again);
}

TEST(Listener, BindsToLoopbackAndAsksForTheSecret) {
  Listener listener("tcp://:0", {.secret = "right"});
  EXPECT_THAT(listener.url(), testing::MatchesRegex("tcp://127\\.0\\.0\\.1:[1-9][0-9]*"));
  LODEN_EXPECT_ERROR(Pipe::Connect(listener.url(), {.secret = "wrong"}), kFailedPrecondition,
                     "another secret");
  EXPECT_EQ(ReasonOf([&] { listener.Accept(1ms); }), Reason::kDeadline);
  ExpectToServe(listener, {.secret = "right"});
}

TEST(Listener, RefusesAnotherUser) {
  constexpr uid_t kNobody = 65534;
  constexpr int kCannotChangeUser = 77;
  Listener listener("local://");
  const Endpoint endpoint(listener.url(), "");
  // The address of a local name includes the user, so take it from a socket that is connected.
  sockaddr_storage address{};
  socklen_t size = sizeof(address);
  ASSERT_EQ(
      getpeername(endpoint.Connect(kPatience).get(), reinterpret_cast<sockaddr*>(&address), &size),
      0);
  const pid_t child = fork();
  if (child == 0) {
    if (geteuid() == kNobody || seteuid(kNobody) != 0) _exit(kCannotChangeUser);
    const int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    char byte = 0;
    // It is hung up on without so much as a greeting.
    _exit(connect(fd, reinterpret_cast<sockaddr*>(&address), size) == 0 && read(fd, &byte, 1) == 0
              ? 0
              : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  if (WEXITSTATUS(status) == kCannotChangeUser) GTEST_SKIP() << "only root can be another user";
  EXPECT_EQ(status, 0);
  ExpectToServe(listener);
}

TEST(Listener, ServesOthersWhilePeersStallOrSendNonsense) {
  Listener listener("local://", {.timeout = kPatience});
  const Endpoint endpoint(listener.url(), "");
  std::vector<Descriptor> stalled(70);
  for (Descriptor& socket : stalled) socket = endpoint.Connect(kPatience);
  for (const std::string_view nonsense : {"GET / HTTP/1.1\r\n\r\n", "\xff\xff\xff\xff"}) {
    const Descriptor socket = endpoint.Connect(kPatience);
    ASSERT_GT(send(socket.get(), nonsense.data(), nonsense.size(), MSG_NOSIGNAL), 0);
    pollfd hang_up{socket.get(), POLLRDHUP, 0};
    EXPECT_TRUE(channel::Poll({&hang_up, 1}, kPatience / 2));
  }
  ExpectToServe(listener);
}

// Connects as a pipe does, sends the header and the description as they are, and hangs up.
ChannelResult<Message> ReceiveForged(Listener& listener, MessageHeader header,
                                     std::string description) {
  auto peer =
      std::make_unique<Connection>(Endpoint(listener.url(), "").Connect(kPatience), kPatience);
  channel::PipeLinks links = channel::NegotiatePipe(*peer, {});
  CpuChannel forger(std::move(peer), std::move(links.host));
  const auto hang_up = [&](const ChannelResult<>& /*result*/) { forger.Close(); };
  forger.Send({&header, sizeof(header)}, nullptr);
  forger.Send({description.data(), description.size()}, hang_up);
  try {
    return listener.Accept(kPatience)->ReceiveAndWait(kPatience);
  } catch (const ChannelError& error) {
    return std::unexpected(error);
  }
}

ChannelResult<Message> ReceiveForged(Listener& listener, WireWriter description) {
  const MessageHeader header{.description_bytes = description.bytes().size()};
  return ReceiveForged(listener, header, description.bytes());
}

WireWriter Described(int64_t kind, int64_t dtype, const std::vector<int64_t>& shape) {
  return WireWriter().Text("x").Integer(kind).Integer(dtype).Integers(shape);
}

TEST(Listener, AMalformedOrOversizedHeaderClosesOnlyItsConnection) {
  Listener listener("local://", {.max_message_bytes = 1 << 20});
  const auto client = Pipe::Connect(listener.url());
  const auto server = listener.Accept(kPatience);
  const auto expect_refusal = [](const ChannelResult<Message>& result, const char* text) {
    ASSERT_EQ(ReasonOf(result), Reason::kMalformed) << text;
    EXPECT_THAT(result.error().what(), testing::HasSubstr(text));
  };
  expect_refusal(ReceiveForged(listener, {.magic = 1}, "x"), "does not start with a header");
  expect_refusal(ReceiveForged(listener, {.description_bytes = ~uint64_t{0}}, "x"), "larger than");
  expect_refusal(ReceiveForged(listener, {.payload_bytes = (1 << 20) + 1}, "x"), "larger than");
  expect_refusal(ReceiveForged(listener, {.description_bytes = 9}, "x"), "1 bytes at the peer");
  expect_refusal(ReceiveForged(listener, WireWriter().Integer(-1)), "cut short");
  expect_refusal(ReceiveForged(listener, Described(3, 1, {0})), "kind of tensor");
  expect_refusal(ReceiveForged(listener, Described(0, 99, {0})), "dtype");
  expect_refusal(ReceiveForged(listener, Described(0, 1, {-1})), "malformed");
  expect_refusal(ReceiveForged(listener, Described(0, 4, {int64_t{1} << 62})), "larger than");
  expect_refusal(ReceiveForged(listener, Described(0, 1, {1}).Integer(1)), "no channel");
  expect_refusal(ReceiveForged(listener, Described(0, 1, {1}).Integer(2)), "memory is missing");
  expect_refusal(ReceiveForged(listener, Described(1, 1, {0}).Integer(1).Integers({{0, 2, 0}})),
                 "level 0");
  expect_refusal(ReceiveForged(listener, Described(2, 1, {0}).Integer(5).Integers({{1}})),
                 "row numbers");
  client->Send({.payload = "still here"});
  EXPECT_EQ(server->ReceiveAndWait(kPatience).payload, "still here");
}

TEST(Listener, ADamagedDescriptionGivesAMessageOrAnError) {
  Listener listener("local://", {.max_message_bytes = 1 << 20});
  const std::string good =
      Described(1, 1, {0, 3}).Integer(2).Integers({{0, 1}}).Integers({{0, 0}}).bytes();
  ASSERT_TRUE(ReceiveForged(listener, {.description_bytes = good.size()}, good));
  std::mt19937 random(1);
  int refusals = 0;
  for (int trial = 0; trial < 60; ++trial) {
    std::string bad = good;
    bad[random() % bad.size()] = static_cast<char>(random() % 2 == 0 ? random() % 4 : random());
    const auto reason = ReasonOf(ReceiveForged(listener, {.description_bytes = bad.size()}, bad));
    EXPECT_THAT(reason, testing::AnyOf(std::nullopt, Reason::kMalformed, Reason::kPeerGone));
    refusals += reason ? 1 : 0;
  }
  EXPECT_GT(refusals, 20);
}

}  // namespace
}  // namespace loden::test
