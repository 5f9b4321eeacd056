#include "loden/memory/memory_trace.h"

#include <gflags/gflags.h>
#include <gmock/gmock.h>

#include <cstdlib>
#include <fstream>
#include <nlohmann/json.hpp>
#include <string>

#include "loden/memory/allocators/debug_allocator.h"
#include "loden/memory/allocators/trace_allocator.h"
#include "loden/memory/default_allocator.h"
#include "loden/memory/memory_scope.h"
#include "loden/tests/kit/errors.h"
#include "loden/tests/memory/support.h"

namespace loden::test {
namespace {

using testing::ElementsAre;

class Trace : public testing::Test {
 protected:
  // One field, such as "/args/bytes", of each event of a phase.
  std::vector<std::string> Fields(const std::string& phase, const std::string& field) const {
    const nlohmann::json trace = nlohmann::json::parse(std::ifstream(path_));
    std::vector<std::string> values;
    for (const nlohmann::json& event : trace.at("traceEvents")) {
      EXPECT_TRUE(event.contains("ts") && event.contains("pid") && event.contains("tid"));
      if (event.at("ph") != phase) continue;
      const nlohmann::json& value = event.at(nlohmann::json::json_pointer(field));
      values.push_back(value.is_string() ? value.get<std::string>() : value.dump());
    }
    return values;
  }

  const std::string path_ = testing::TempDir() + "memory_trace.json";
};

TEST_F(Trace, HoldsEventsCountersAndScopes) {
  const auto trace = std::make_shared<MemoryTrace>(path_);
  TraceAllocator allocator(System(Sim()), trace);
  const auto outlives_trace = allocator.Allocate(5);
  {
    const MemoryScope step("step");
    const MemoryScope quoted("a \"name\"\n");
    allocator.Allocate(100);
  }
  InChildProcess([] { const MemoryScope ignored("child"); });
  trace->Close();
  allocator.Allocate(7);

  EXPECT_THAT(Fields("i", "/name"), ElementsAre("allocate", "allocate", "free"));
  EXPECT_THAT(Fields("i", "/args/id"), ElementsAre("1", "2", "2"));
  EXPECT_THAT(Fields("i", "/args/bytes"), ElementsAre("5", "100", "100"));
  EXPECT_EQ(Fields("i", "/args/scope")[1], "step/a \"name\"\n");
  EXPECT_THAT(Fields("C", "/name"), testing::Each("sim:0"));
  EXPECT_THAT(Fields("C", "/args/allocated"), ElementsAre("5", "105", "5"));
  EXPECT_THAT(Fields("X", "/name"), ElementsAre("a \"name\"\n", "step"));
}

TEST_F(Trace, IsValidWhenEmptyAndWithManyThreads) {
  MemoryTrace(path_).Close();
  EXPECT_THAT(Fields("i", "/name"), testing::IsEmpty());
  {
    TraceAllocator allocator(Cache(), std::make_shared<MemoryTrace>(path_));
    OnThreads(4, [&](int /*thread*/) {
      const MemoryScope scope("not UTF-8: \xff");
      for (int step = 0; step < 50; ++step) allocator.Allocate(step);
    });
  }
  EXPECT_EQ(Fields("i", "/name").size(), 400);
}

TEST_F(Trace, SaysWhenItCannotBeWritten) {
  LODEN_EXPECT_ERROR(MemoryTrace(path_ + "/no/folder"), kFailedPrecondition, "/no/folder");
  LODEN_EXPECT_ERROR(MemoryTrace("/dev/full").Close(), kFailedPrecondition, "No space left");
}

// Flags shape the default allocators at their first use, so these start a new process.
class FlagDeathTest : public Trace {
 protected:
  FlagDeathTest() { GTEST_FLAG_SET(death_test_style, "threadsafe"); }
};

TEST_F(FlagDeathTest, TracesTheDefaultAllocatorsUntilExit) {
  const auto program = [&] {
    gflags::SetCommandLineOption("loden_memory_trace", path_.c_str());
    {
      const MemoryScope scope("load");
      DefaultAllocator()->Allocate(10);
      PinnedAllocator(Sim())->Allocate(20);
    }
    std::exit(0);
  };
  EXPECT_EXIT(program(), testing::ExitedWithCode(0), "");
  EXPECT_THAT(Fields("i", "/args/space"),
              ElementsAre("cpu", "cpu", "sim:0 (pinned)", "sim:0 (pinned)"));
  EXPECT_THAT(Fields("X", "/name"), ElementsAre("load"));
}

TEST_F(FlagDeathTest, SwitchesCachingOffAndDebuggingOn) {
  const auto program = [] {
    gflags::SetCommandLineOption("loden_cache_memory", "false");
    gflags::SetCommandLineOption("loden_debug_memory", "true");
    const bool poisoned = Holds(*DefaultAllocator()->Allocate(10), DebugAllocator::kPoison);
    std::exit(poisoned && DefaultAllocator()->Stats().reserved_bytes == 0 ? 0 : 1);
  };
  EXPECT_EXIT(program(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace loden::test
