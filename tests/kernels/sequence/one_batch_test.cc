// What all the operators on a ragged batch promise alike: about uploads, waits and inference.

#include "loden/tests/kernels/sequence/one_batch.h"

#include <set>

#include "loden/core/sim/sim.h"

namespace loden::test {
namespace {

class OneBatch : public testing::Test, public BatchOfCalls {
 protected:
  OneBatch() : BatchOfCalls(Context("sim").WithNewStream()) {}
};

TEST_F(OneBatch, AHundredOperatorsUploadEachLevelOnceAndNeverWait) {
  const std::vector<Call> calls = OfKnownSize();
  ASSERT_GE(calls.size(), 100);
  ctx_.Synchronize();
  const auto levels_there = [&] {
    return lod_.offsets(0).IsCurrent(ctx_.place()) + lod_.offsets(1).IsCurrent(ctx_.place());
  };
  ASSERT_EQ(levels_there(), 0);
  // No work can finish, so an operator that waited for any would never return.
  const sim::Gate gate(ctx_.stream());
  for (const Call& call : calls) {
    const int levels_before = levels_there();
    const sim::Counters before = sim::ReadCounters();
    call(ctx_);
    const sim::Counters used = sim::ReadCounters() - before;
    EXPECT_EQ(used.uploads, levels_there() - levels_before + call.uploads) << call.name;
    EXPECT_EQ(used.downloads, 0) << call.name;
    EXPECT_EQ(used.host_waits, 0) << call.name;
  }
  EXPECT_EQ(levels_there(), 2);
}

TEST_F(OneBatch, OnlyASizeThatDependsOnTheDataIsWaitedFor) {
  for (const Call& call : SizedByTheData()) {
    const sim::Counters before = sim::ReadCounters();
    call(ctx_);
    const sim::Counters used = sim::ReadCounters() - before;
    EXPECT_GT(used.downloads, 0) << call.name;
    EXPECT_LE(used.downloaded_bytes, kRows * sizeof(int64_t)) << call.name;
    if (call.name != "merge_rows") {
      EXPECT_FALSE(Operator::Get(call.name).Infer(call.arguments)) << call.name;
    }
  }
}

TEST_F(OneBatch, NoRaggedOperatorIsLeftOut) {
  std::set<std::string> called;
  for (const auto& calls : {OfKnownSize(), SizedByTheData()}) {
    for (const Call& call : calls) called.insert(call.name);
  }
  const auto is_ragged = testing::ContainsRegex("sequence|embedding|rows|sparse|time_major");
  for (const std::string& name : Operator::Names())
    EXPECT_TRUE(!testing::Value(name, is_ragged) || called.contains(name)) << name;
}

// All that is known of a result without its elements.
std::string Outline(const Value& result) {
  if (result.kind() == ValueKind::kLoDTensor)
    return StrCat(Value(ElementsOf(result)), result.As<LoDTensor>().lod());
  if (result.kind() == ValueKind::kSelectedRows)
    return StrCat(Value(ElementsOf(result)), result.As<SelectedRows>().height());
  return StrCat(result);
}

TEST_F(OneBatch, InferenceGivesTheShapesAndLoDsOfTheResults) {
  for (const Call& call : OfKnownSize()) {
    const Values results = call(ctx_);
    const std::optional<Values> inferred = Operator::Get(call.name).Infer(call.arguments);
    ASSERT_TRUE(inferred && inferred->size() == results.size()) << call.name;
    for (size_t i = 0; i < results.size(); ++i)
      EXPECT_EQ(Outline(inferred.value_or(Values())[i]), Outline(results[i])) << call.name;
  }
}

}  // namespace
}  // namespace loden::test
