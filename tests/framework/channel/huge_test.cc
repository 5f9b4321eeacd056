#include "every_channel.h"
#include "loden/framework/creation.h"

namespace loden::test {
namespace {

// Each link once. Between processes where it can be.
LODEN_CHANNEL_SUITE(EveryChannel, Kinds([](const Kind& kind) {
                      if (kind.kind == "staged") return kind.carrier == "shared_memory";
                      return kind.in_two_processes || kind.kind == "thread";
                    }));

TEST_P(EveryChannel, CarriesMoreThan4GiB) {
  OnBothEnds([](End& end) {
    constexpr int64_t kMark = 4096;
    constexpr int64_t kBytes = (int64_t{4} << 30) + 3 * kMark + 1;
    // On the CPU the sender's untouched pages cost nothing. sim insists that they be written.
    const bool is_zeroed = end.is_first() && !end.ctx.place().is_cpu();
    const DenseTensor tensor = (is_zeroed ? Zeros : Empty)(end.ctx, {kBytes}, DataType::kUInt8);
    const std::array<int64_t, 4> marks = {0, (int64_t{1} << 31) - 9, (int64_t{1} << 32) - 9,
                                          kBytes - kMark};
    for (const int64_t at : marks) {
      Copy(end.ctx, tensor.Slice(0, at, at + kMark), end.Filled(kMark, end.is_first() ? at : 1));
    }
    end.side.Meet();
    end.is_first() ? end.SendAndWait(tensor, 4 * kPatience)
                   : end.ReceiveAndWait(tensor, 4 * kPatience);
    for (const int64_t at : marks)
      EXPECT_TRUE(End::Holds(tensor.Slice(0, at, at + kMark), at)) << at;
  });
}

}  // namespace
}  // namespace loden::test
