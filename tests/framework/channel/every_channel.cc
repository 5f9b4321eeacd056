#include "every_channel.h"

#include <cstring>

#include "loden/core/arithmetic.h"
#include "loden/framework/creation.h"

namespace loden::test {

std::ostream& operator<<(std::ostream& out, const Kind& kind) {
  return out << kind.backend << '_' << kind.kind << (kind.carrier.empty() ? "" : "_over_")
             << kind.carrier << (kind.in_two_processes ? "_processes" : "_threads");
}

std::vector<Kind> Kinds(const std::function<bool(const Kind&)>& wanted) {
  std::vector<Kind> kinds = {
      {"cpu", "thread", "", false},       {"cpu", "shared_memory", "", false},
      {"cpu", "shared_memory", "", true}, {"cpu", "ucx", "", false},
      {"cpu", "ucx", "", true},
  };
  for (const char* backend : {"sim", "cuda"}) {
    kinds.insert(kinds.end(), {{backend, "thread", "", false},
                               {backend, "ipc", "", true},
                               {backend, "staged", "thread", false},
                               {backend, "staged", "shared_memory", true},
                               {backend, "staged", "ucx", true}});
  }
  if (wanted) std::erase_if(kinds, std::not_fn(wanted));
  return kinds;
}

std::vector<uint8_t> Pattern(size_t bytes, uint64_t seed) {
  std::vector<uint8_t> pattern(RoundUp(bytes, sizeof(uint64_t)));
  uint64_t word = seed;
  for (size_t at = 0; at < pattern.size(); at += sizeof(word)) {
    word = (word ^ word >> 29) * 0x9e3779b97f4a7c15 + 0x2545f4914f6cdd1d;
    std::memcpy(&pattern[at], &word, sizeof(word));
  }
  pattern.resize(bytes);
  return pattern;
}

CpuChannel::Callback Outcomes::Next() {
  const std::lock_guard lock(mutex_);
  return [this, number = handed_out_++,
          asker = std::this_thread::get_id()](const ChannelResult<>& result) {
    const std::lock_guard firing(mutex_);
    EXPECT_EQ(number, reasons_.size());
    EXPECT_NE(asker, std::this_thread::get_id());
    reasons_.push_back(ReasonOf(result));
    changed_.notify_all();
  };
}

std::vector<std::optional<Reason>> Outcomes::Await() {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, 2 * kPatience, [&] { return reasons_.size() >= handed_out_; });
  EXPECT_EQ(reasons_.size(), handed_out_);
  return reasons_;
}

size_t Outcomes::fired() const {
  const std::lock_guard lock(mutex_);
  return reasons_.size();
}

End::End(const Kind& kind, Side& other) : side(other), ctx(Context(kind.backend).WithNewStream()) {
  const ChannelOptions options{
      .kind = kind.kind, .device = ctx.place(), .carrier = kind.carrier, .timeout = kPatience};
  if (ctx.place().is_cpu()) {
    channel_ = CpuChannel::Open(std::move(side.socket), options);
  } else {
    channel_ = CudaChannel::Open(std::move(side.socket), options);
  }
}

DenseTensor End::Filled(size_t bytes, uint64_t seed) {
  return kept_.emplace_back(To(ctx, FromVector(Pattern(bytes, seed))));
}

DenseTensor End::Blank(size_t bytes) {
  return kept_.emplace_back(Zeros(ctx, {static_cast<int64_t>(bytes)}, DataType::kUInt8));
}

bool End::Holds(const DenseTensor& tensor, uint64_t seed) {
  return ToVector<uint8_t>(tensor) == Pattern(tensor.numel(), seed);
}

// Only the channel orders its access: the tensor's own ordering is not told of it.
template <typename Call>
void End::With(const DenseTensor& tensor, const Call& call) {
  const std::span<const std::byte> extent = tensor.UnorderedExtent();
  void* data = const_cast<std::byte*>(extent.data());
  if (ctx.place().is_cpu()) return call(*std::get<0>(channel_), CpuBuffer{data, extent.size()});
  call(*std::get<1>(channel_), CudaBuffer{data, extent.size(), ctx.place(), ctx.stream()});
}

void End::Send(const DenseTensor& tensor, CpuChannel::Callback callback, Deadline deadline) {
  With(tensor,
       [&](auto& end, const auto& buffer) { end.Send(buffer, std::move(callback), deadline); });
}

void End::Receive(const DenseTensor& tensor, CpuChannel::Callback callback, Deadline deadline) {
  With(tensor,
       [&](auto& end, const auto& buffer) { end.Receive(buffer, std::move(callback), deadline); });
}

void End::SendAndWait(const DenseTensor& tensor, Deadline deadline) {
  With(tensor, [&](auto& end, const auto& buffer) { end.SendAndWait(buffer, deadline); });
}

void End::ReceiveAndWait(const DenseTensor& tensor, Deadline deadline) {
  With(tensor, [&](auto& end, const auto& buffer) { end.ReceiveAndWait(buffer, deadline); });
}

void End::Close() {
  std::visit([](auto& end) { end->Close(); }, channel_);
}

void ChannelSuite::SetUp() {
  try {
    static_cast<void>(Place(GetParam().backend));
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kNotFound) throw;
    GTEST_SKIP() << error.what();
  }
}

void ChannelSuite::OnBothEnds(const std::function<void(End&)>& body) {
  RunOnBothSides(GetParam().in_two_processes, [&](Side& side) {
    End end(GetParam(), side);
    body(end);
  });
}

}  // namespace loden::test
