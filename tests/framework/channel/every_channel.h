#pragma once

// The fixture of the suite that every channel passes, CPU and device alike.

#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>
#include <variant>
#include <vector>

#include "loden/framework/channel/channel.h"
#include "loden/framework/dense_tensor.h"
#include "peer.h"

namespace loden::test {

struct Kind {
  std::string backend;
  std::string kind;
  std::string carrier;
  bool in_two_processes;
};

std::ostream& operator<<(std::ostream& out, const Kind& kind);

// Those on a device, or between processes, or all.
std::vector<Kind> Kinds(const std::function<bool(const Kind&)>& wanted = nullptr);

// Bytes that differ from seed to seed, and do not repeat.
std::vector<uint8_t> Pattern(size_t bytes, uint64_t seed);

// Notes each callback that it hands out, as it fires.
class Outcomes {
 public:
  CpuChannel::Callback Next();
  // Waits for them all, and checks that each has fired once, in order, and not on the thread that
  // asked for it.
  std::vector<std::optional<Reason>> Await();
  size_t fired() const;

 private:
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  size_t handed_out_ = 0;
  std::vector<std::optional<Reason>> reasons_;
};

// One end of a channel of either hierarchy, with tensors of bytes for buffers.
class End {
 public:
  End(const Kind& kind, Side& other);

  // These last as long as the End.
  DenseTensor Filled(size_t bytes, uint64_t seed);
  DenseTensor Blank(size_t bytes);
  static bool Holds(const DenseTensor& tensor, uint64_t seed);

  void Send(const DenseTensor& tensor, CpuChannel::Callback callback,
            Deadline deadline = kPatience);
  void Receive(const DenseTensor& tensor, CpuChannel::Callback callback,
               Deadline deadline = kPatience);
  void SendAndWait(const DenseTensor& tensor, Deadline deadline = kPatience);
  void ReceiveAndWait(const DenseTensor& tensor, Deadline deadline = kPatience);
  void Close();
  void Destroy() { channel_ = std::unique_ptr<CpuChannel>(); }

  bool is_first() const { return side.number == 0; }

  Side& side;
  const Context ctx;
  Outcomes sends;
  Outcomes receives;

 private:
  template <typename Call>
  void With(const DenseTensor& tensor, const Call& call);

  std::vector<DenseTensor> kept_;
  std::variant<std::unique_ptr<CpuChannel>, std::unique_ptr<CudaChannel>> channel_;
};

class ChannelSuite : public testing::TestWithParam<Kind> {
 protected:
  void SetUp() override;
  void OnBothEnds(const std::function<void(End&)>& body);
};

}  // namespace loden::test

#define LODEN_CHANNEL_SUITE(Suite, kinds)    \
  using Suite = ::loden::test::ChannelSuite; \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::ValuesIn(kinds), testing::PrintToStringParamName())
