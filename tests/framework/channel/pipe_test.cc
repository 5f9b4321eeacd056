#include <atomic>
#include <future>
#include <numeric>
#include <random>
#include <thread>

#include "every_channel.h"
#include "loden/framework/channel/listener.h"
#include "loden/framework/creation.h"
#include "loden/memory/allocators/caching_allocator.h"
#include "loden/memory/allocators/shared_memory_allocator.h"
#include "loden/tests/kit/errors.h"

namespace loden::test {
namespace {

using testing::ElementsAre;

struct Setting {
  std::string name;
  std::string url;
  bool in_two_processes;
  std::array<std::string, 2> places;
  std::string cpu_channel;  // That it should pick.
  std::string device_channel;
};

std::ostream& operator<<(std::ostream& out, const Setting& setting) { return out << setting.name; }

// The first side listens, and tells the second where.
std::unique_ptr<Pipe> Join(Side& side, const std::string& url, PipeOptions options = {}) {
  options.secret = "open sesame";
  options.timeout = kPatience;
  channel::Connection post(std::move(side.socket), kPatience);
  if (side.number == 1) return Pipe::Connect(post.Read().bytes, options);
  Listener listener(url, options);
  post.Write(listener.url());
  return listener.Accept(kPatience);
}

DenseTensor Counting(const Shape& shape) {
  std::vector<float> values(shape.numel());
  std::ranges::iota(values, 0);
  return FromVector(values, shape);
}

class EveryPipe : public testing::TestWithParam<Setting> {
 protected:
  void SetUp() override {
    try {
      for (const std::string& place : GetParam().places) static_cast<void>(Place(place));
    } catch (const Error& error) {
      if (error.code() != ErrorCode::kNotFound) throw;
      GTEST_SKIP() << error.what();
    }
  }

  static void OnBothEnds(const std::function<void(Side&, const Context&, Pipe&)>& body) {
    const Setting& setting = GetParam();
    RunOnBothSides(setting.in_two_processes, [&](Side& side) {
      const Context ctx(setting.places[side.number]);
      const auto pipe = Join(side, setting.url, {.context = ctx});
      EXPECT_EQ(pipe->cpu_channel(), setting.cpu_channel);
      EXPECT_EQ(pipe->device_channel(), setting.device_channel);
      body(side, ctx, *pipe);
    });
  }
};

std::vector<Setting> Settings() {
  std::vector<Setting> settings = {
      {"cpu_threads", "local://", false, {"cpu", "cpu"}, "thread", ""},
      {"cpu_processes", "local://", true, {"cpu", "cpu"}, "shared_memory", ""},
      {"cpu_ucx", "tcp://:0", true, {"cpu", "cpu"}, "ucx", ""},
      {"sim_two_devices", "local://", false, {"sim:0", "sim:1"}, "thread", "thread"},
  };
  for (const std::string on : {"sim", "cuda"}) {
    settings.insert(settings.end(),
                    {{on + "_threads", "local://", false, {on, on}, "thread", "thread"},
                     {on + "_processes", "local://", true, {on, on}, "shared_memory", "ipc"},
                     {on + "_and_cpu", "local://", true, {on, "cpu"}, "shared_memory", ""},
                     {on + "_ucx", "tcp://:0", true, {on, on}, "ucx", "staged"}});
  }
  return settings;
}

INSTANTIATE_TEST_SUITE_P(, EveryPipe, testing::ValuesIn(Settings()),
                         testing::PrintToStringParamName());

TEST_P(EveryPipe, CarriesARaggedBatchAndEveryOtherKindBothWays) {
  OnBothEnds([](Side& /*side*/, const Context& ctx, Pipe& pipe) {
    const LoD lod = LoD::FromLengths({{2, 0, 1}, {3, 0, 6}});
    const std::string odd("a\0\n\xff/", 5);
    const auto on_place = [&](const Shape& shape) { return To(ctx, Counting(shape)); };
    std::promise<ChannelResult<>> sent;
    pipe.Send({.tensors = {{"words", LoDTensor(on_place({9, 40'000}), lod)},
                           {"gradient", SelectedRows({7, 2, 7}, on_place({3, 2}), 10)},
                           {"transposed", on_place({2, 3}).Transpose()},
                           {"repeated", on_place({2}).BroadcastTo({2, 2})},
                           {"scalar", on_place({2}).Select(0, 1)},
                           {"no rows", LoDTensor(on_place({0, 4}), LoD::FromLengths({{0, 0}}))},
                           {odd, FromVector<int64_t>({-1, 1})}},
               .payload = odd},
              [&](const ChannelResult<>& result) { sent.set_value(result); });

    const Message got = pipe.ReceiveAndWait(kPatience);
    EXPECT_TRUE(sent.get_future().get());
    EXPECT_EQ(got.payload, odd);
    ASSERT_EQ(got.tensors.size(), 7);
    const auto& words = got.Get<LoDTensor>("words");
    EXPECT_EQ(words.lod(), lod);
    EXPECT_EQ(words.place(), ctx.place());
    EXPECT_EQ(words.values().shape(), Shape({9, 40'000}));
    EXPECT_TRUE(ToVector<float>(words.values()) == ToVector<float>(Counting({360'000})));
    const auto& gradient = got.Get<SelectedRows>("gradient");
    EXPECT_THAT(gradient.rows(), ElementsAre(7, 2, 7));
    EXPECT_EQ(gradient.shape(), Shape({10, 2}));
    EXPECT_THAT(ToVector<float>(gradient.values()), ElementsAre(0, 1, 2, 3, 4, 5));
    EXPECT_EQ(got.Get("transposed").shape(), Shape({3, 2}));
    EXPECT_THAT(ToVector<float>(got.Get("transposed")), ElementsAre(0, 3, 1, 4, 2, 5));
    EXPECT_THAT(ToVector<float>(got.Get("repeated")), ElementsAre(0, 1, 0, 1));
    EXPECT_EQ(got.Get("scalar").rank(), 0);
    EXPECT_THAT(ToVector<float>(got.Get("scalar")), ElementsAre(1));
    EXPECT_EQ(got.Get<LoDTensor>("no rows").values().shape(), Shape({0, 4}));
    EXPECT_EQ(got.Get(odd).place(), ctx.place());
    EXPECT_THAT(ToVector<int64_t>(got.Get(odd)), ElementsAre(-1, 1));
    LODEN_EXPECT_ERROR(got.Get("absent"), kNotFound, "no tensor 'absent'");
    LODEN_EXPECT_ERROR(got.Get("words"), kInvalidArgument, "another kind");
  });
}

TEST_P(EveryPipe, DeliversRandomMessagesInOrderAndThenTheClose) {
  OnBothEnds([](Side& side, const Context& ctx, Pipe& pipe) {
    constexpr int kCount = 40;
    const Context shared(Place(), {.allocator = std::make_shared<SharedMemoryAllocator>()});
    std::mt19937 random(3);
    for (int i = 0; i < kCount; ++i) {
      Message message{.payload = std::string(random() % 3 * 100, static_cast<char>(i))};
      for (uint32_t n = random() % 4; n > 0; --n) {
        const auto dtype = static_cast<DataType>(1 + random() % (kDataTypeCount - 1));
        const size_t count = 1 + random() % (size_t{1} << random() % 13);
        const DenseTensor bytes = FromVector(Pattern(count * SizeOf(dtype), i));
        message.tensors[std::to_string(n)] =
            Clone(random() % 3 == 0 ? shared : ctx, bytes).Reinterpret(dtype);
      }
      if (side.number == 1) {
        i + 1 < kCount ? pipe.Send(message) : pipe.SendAndWait(message, kPatience);
        continue;
      }
      const Message got = pipe.ReceiveAndWait(kPatience);
      EXPECT_EQ(got.payload, message.payload);
      EXPECT_EQ(got.tensors.size(), message.tensors.size());
      for (const auto& [name, tensor] : message.tensors) {
        EXPECT_EQ(got.Get(name).dtype(), message.Get(name).dtype());
        EXPECT_EQ(got.Get(name).shape(), message.Get(name).shape());
        EXPECT_TRUE(End::Holds(got.Get(name).Reinterpret(DataType::kUInt8), i));
      }
    }
    if (side.number == 0) {
      EXPECT_EQ(ReasonOf([&] { pipe.ReceiveAndWait(kPatience); }), Reason::kPeerGone);
    }
  });
}

TEST_P(EveryPipe, CloseFailsWhatIsPending) {
  OnBothEnds([](Side& side, const Context& ctx, Pipe& pipe) {
    Outcomes outcomes;
    for (int i = 0; i < 3; ++i) {
      pipe.Send({.tensors = {{"x", Zeros(ctx, {1 << 19})}}}, outcomes.Next(), kPatience);
    }
    side.Meet();
    if (side.number == 0) pipe.Close();
    EXPECT_THAT(outcomes.Await(),
                testing::Each(side.number == 0 ? Reason::kClosed : Reason::kPeerGone));
  });
}

TEST(Pipe, ATensorInSharedMemoryIsNotCopiedAndOutlivesItsSender) {
  RunOnBothSides(/*in_two_processes=*/true, [](Side& side) {
    auto pipe = Join(side, "local://");
    if (side.number == 1) {
      const Context shared(Place(), {.allocator = std::make_shared<SharedMemoryAllocator>()});
      const DenseTensor tensor = Clone(shared, Counting({2, 3}));
      pipe->SendAndWait({.tensors = {{"view", tensor.Slice(1, 1, 3).Transpose().ReadOnly()}}});
      tensor.HostWrite<float>()[5] = 50;
      return;
    }
    Message got = pipe->ReceiveAndWait(kPatience);
    side.AwaitExit();
    pipe = nullptr;
    EXPECT_THAT(ToVector<float>(got.Get("view")), ElementsAre(1, 4, 2, 50));
    EXPECT_TRUE(got.Get("view").storage().read_only());
    got = {};
    EXPECT_TRUE(Eventually([] { return CountSharedMemory() == 0; }));
  });
}

TEST(Pipe, ACacheDoesNotReuseSharedMemoryThatThePeerHas) {
  const auto cache = std::make_shared<CachingAllocator>(std::make_shared<SharedMemoryAllocator>());
  const Context shared(Place(), {.allocator = cache});
  Message got;
  {
    Listener listener("local://");
    const auto sender = Pipe::Connect(listener.url());
    // More than one message can have descriptors for.
    Message message;
    for (int i = 0; i < 260; ++i) message.tensors[std::to_string(i)] = Clone(shared, Counting({3}));
    sender->Send(std::move(message));
    got = listener.Accept(kPatience)->ReceiveAndWait(kPatience);
  }
  for (int i = 0; i < 260; ++i) Zeros(shared, {3});
  EXPECT_GT(cache->Stats().live_allocations, 0);
  for (const auto& [name, tensor] : got.tensors) {
    EXPECT_THAT(ToVector<float>(got.Get(name)), ElementsAre(0, 1, 2));
  }
  got = {};
  EXPECT_TRUE(Eventually([&] { return cache->Stats().live_allocations == 0; }));
}

TEST(Pipe, ASlowReceiverHoldsTheSenderBack) {
  constexpr int kCount = 20;
  Listener listener("local://");
  const auto sender = Pipe::Connect(listener.url(), {.max_queued_bytes = 250'000});
  const auto receiver = listener.Accept(kPatience);
  std::atomic<int> queued = 0;
  const std::jthread producer([&] {
    for (; queued < kCount; ++queued) sender->Send({.payload = std::string(100'000, 'x')});
  });
  for (int taken = 0; taken < kCount; ++taken) {
    const int most = std::min(taken + 3, kCount);
    EXPECT_TRUE(Eventually([&] { return queued >= most; }));
    std::this_thread::sleep_for(1ms);
    EXPECT_EQ(queued, most);
    receiver->ReceiveAndWait(kPatience);
  }
}

TEST(Pipe, RefusesAMessageThatItCannotSendAndGoesOn) {
  Listener listener("local://", {.max_message_bytes = 1000});
  const auto sender = Pipe::Connect(listener.url());
  const DenseTensor vast = Counting({1}).BroadcastTo({int64_t{1} << 62});
  LODEN_EXPECT_ERROR(sender->Send({.tensors = {{"x", vast}}}), kOutOfRange, "max_message_bytes");
  LODEN_EXPECT_ERROR(sender->Send({.payload = std::string(1001, 'x')}), kOutOfRange, "1000 B");
  LODEN_EXPECT_ERROR(sender->Send({.tensors = {{"x", Empty(Context("meta"), {1})}}}),
                     kDataDependent, "no values");
  sender->Send({.payload = std::string(1000, 'x')});
  std::promise<ChannelResult<Message>> got;
  const auto receiver = listener.Accept(kPatience);
  receiver->Receive([&](ChannelResult<Message> message) { got.set_value(std::move(message)); });
  EXPECT_EQ(got.get_future().get().value().payload.size(), 1000);
}

}  // namespace
}  // namespace loden::test
