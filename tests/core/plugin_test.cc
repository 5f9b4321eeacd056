#include "loden/core/plugin.h"

#include <dlfcn.h>
#include <gmock/gmock.h>

#include <latch>

#include "loden/tests/core/support.h"
#include "loden/tests/kit/errors.h"
#include "tests/core/plugins/host.h"

namespace loden::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

std::latch paused(1);
std::latch resumed(1);

std::string PathOf(const std::string& plugin) { return "tests/core/lib" + plugin + ".so"; }

std::string Greeting(std::string_view key) {
  const std::string* greeting = Greetings().Find(key);
  return greeting == nullptr ? "absent" : *greeting;
}

LODEN_REGISTER(Numbers(), "own/b", 2);
LODEN_REGISTER(Numbers(), "own/a", 1);
LODEN_REGISTER(Numbers(), "owner", 3);

TEST(Registry, FindsAndListsTheProgramsOwnEntries) {
  EXPECT_THAT(Numbers().Find("own/b"), testing::Pointee(2));
  EXPECT_EQ(Numbers().Find("own"), nullptr);
  EXPECT_THAT(Numbers().Keys("own/"), ElementsAre("own/a", "own/b"));
}

TEST(Plugin, ALateBackendIsAbsentAndThenPresent) {
  LODEN_EXPECT_ERROR(Place("late"), kNotFound, "no back end 'late'");
  LoadPlugin(PathOf("late_backend"));
  EXPECT_EQ(StrCat(Place("late")), "late:0");
}

TEST(Plugin, AClashNamesBothAndLeavesNothing) {
  LoadPlugin(PathOf("first"));
  for (int attempt = 0; attempt < 2; ++attempt) {
    LODEN_EXPECT_ERROR(LoadPlugin(PathOf("clashing")), kAlreadyExists,
                       PathOf("clashing") + " registers the greeting 'contested', which " +
                           PathOf("first") + " has registered");
    EXPECT_EQ(Greeting("contested"), "first");
    EXPECT_THAT(Numbers().Keys("clashing/"), IsEmpty());
  }
}

TEST(Plugin, TheHigherPriorityWinsAndLoadingAgainChangesNothing) {
  LoadPlugin(PathOf("first"));
  const std::string* outranked = Greetings().Find("ranked");
  LoadPlugin(PathOf("preferred"));
  LoadPlugin(PathOf("first"));
  EXPECT_EQ(Greeting("ranked"), "preferred");
  EXPECT_EQ(Greeting("contested"), "first");
  EXPECT_EQ(*outranked, "first");
}

TEST(Plugin, AnotherAbiIsRefused) {
  LODEN_EXPECT_ERROR(LoadPlugin(PathOf("old_abi")), kFailedPrecondition, "built for Loden's ABI");
  EXPECT_EQ(Numbers().Find("old"), nullptr);
}

TEST(Plugin, AMissingFileIsNamed) {
  LODEN_EXPECT_ERROR(LoadPlugin(PathOf("missing")), kNotFound, "libmissing.so");
}

TEST(Plugin, ABareDlopenRegistersAndDlcloseUnloadsNothing) {
  EXPECT_EQ(Greeting("bare"), "absent");
  void* handle = dlopen(PathOf("bare").c_str(), RTLD_NOW);
  ASSERT_NE(handle, nullptr) << dlerror();
  dlclose(handle);
  EXPECT_EQ(Greeting("bare"), "bare");
  EXPECT_NE(dlopen(PathOf("bare").c_str(), RTLD_NOW | RTLD_NOLOAD), nullptr);
}

TEST(Plugin, LookUpsDuringALoadSeeAllOfItOrNone) {
  const std::jthread loader([] { LoadPlugin(PathOf("slow")); });
  paused.wait();
  EXPECT_EQ(Numbers().Find("slow/1"), nullptr);
  EXPECT_THAT(Numbers().Find("own/a"), testing::Pointee(1));
  resumed.count_down();
  std::vector<std::string> keys;
  while (keys.empty()) keys = Numbers().Keys("slow/");
  EXPECT_THAT(keys, ElementsAre("slow/1", "slow/2"));
}

}  // namespace

Registry<std::string>& Greetings() {
  static auto* registry = new Registry<std::string>("greeting");
  return *registry;
}

Registry<int>& Numbers() {
  static auto* registry = new Registry<int>("number");
  return *registry;
}

void PauseLoading(const Registrant& /*registrant*/, const char* /*plugin*/) {
  paused.count_down();
  resumed.wait();
}

}  // namespace loden::test
