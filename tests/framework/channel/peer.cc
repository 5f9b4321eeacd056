#include "peer.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

namespace loden::test {
namespace {

constexpr const char* kPeerVariable = "LODEN_TEST_IS_PEER";
constexpr int kPeerSocket = 500;
constexpr int kPeerMeeting = 501;

void RunCatching(const std::function<void(Side&)>& body, Side side) {
  try {
    body(side);
  } catch (const std::exception& error) {
    ADD_FAILURE() << "side " << side.number << " threw: " << error.what();
  }
}

pid_t SpawnPeer(const Side& side, const Descriptor& output) {
  const testing::TestInfo& test = *testing::UnitTest::GetInstance()->current_test_info();
  std::string program = std::filesystem::read_symlink("/proc/self/exe");
  std::string filter = StrCat("--gtest_filter=", test.test_suite_name(), '.', test.name());
  std::string mark = StrCat(kPeerVariable, "=1");
  const std::array<char*, 3> arguments = {program.data(), filter.data(), nullptr};
  std::vector<char*> variables = {mark.data()};
  for (char** entry = environ; *entry != nullptr; ++entry) {
    // The peer must neither write the test's reports nor run only a shard.
    const std::string_view text = *entry;
    if (!text.starts_with("GTEST_") && !text.starts_with("TEST_") && !text.starts_with("XML_")) {
      variables.push_back(*entry);
    }
  }
  variables.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, side.socket.get(), kPeerSocket);
  posix_spawn_file_actions_adddup2(&actions, side.meeting.get(), kPeerMeeting);
  posix_spawn_file_actions_adddup2(&actions, output.get(), STDOUT_FILENO);
  pid_t peer = -1;
  const int error =
      posix_spawn(&peer, program.c_str(), &actions, nullptr, arguments.data(), variables.data());
  posix_spawn_file_actions_destroy(&actions);
  LODEN_REQUIRE(error == 0, kFailedPrecondition, "cannot start ", program);
  return peer;
}

bool HasEnded(pid_t process) {
  siginfo_t info{};
  return waitid(P_PID, process, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

}  // namespace

void Side::Meet() const {
  char byte = 0;
  pollfd readable{meeting.get(), POLLIN, 0};
  LODEN_REQUIRE(send(meeting.get(), &byte, 1, MSG_NOSIGNAL) == 1 &&
                    channel::Poll({&readable, 1}, kPatience) && read(meeting.get(), &byte, 1) == 1,
                kFailedPrecondition, "the other side did not come");
}

void Side::KillPeer() const {
  ASSERT_GT(peer, 0);
  kill(peer, SIGKILL);
  AwaitExit();
}

void Side::AwaitExit() const {
  EXPECT_TRUE(Eventually([&] { return HasEnded(peer); }));
}

void Side::AwaitDeath() const {
  pollfd hang_up{meeting.get(), POLLRDHUP, 0};
  channel::Poll({&hang_up, 1}, kPatience);
  _exit(1);
}

void RunOnBothSides(bool in_two_processes, const std::function<void(Side&)>& body) {
  if (std::getenv(kPeerVariable) != nullptr) {
    return RunCatching(body, {1, Descriptor(kPeerSocket), Descriptor(kPeerMeeting)});
  }
  auto sockets = SocketPair();
  auto meetings = SocketPair();
  Side first{0, std::move(sockets.first), std::move(meetings.first)};
  Side second{1, std::move(sockets.second), std::move(meetings.second)};
  if (!in_two_processes) {
    const std::jthread thread([&] { RunCatching(body, std::move(second)); });
    return RunCatching(body, std::move(first));
  }
  const Descriptor output(memfd_create("output", MFD_CLOEXEC));
  const pid_t peer = first.peer = SpawnPeer(second, output);
  second = {};
  RunCatching(body, std::move(first));

  const bool has_ended = Eventually([&] { return HasEnded(peer); });
  if (!has_ended) kill(peer, SIGKILL);
  int status = 0;
  waitpid(peer, &status, 0);
  const bool was_killed = has_ended && WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
  EXPECT_TRUE(status == 0 || was_killed)
      << "the peer ended with status " << status << ", and said:\n"
      << std::ifstream(StrCat("/proc/self/fd/", output.get())).rdbuf();
}

std::optional<Reason> ReasonOf(const std::function<void()>& call) {
  try {
    call();
    return std::nullopt;
  } catch (const ChannelError& error) {
    return error.reason();
  }
}

bool Eventually(const std::function<bool()>& condition) {
  const Deadline deadline = kPatience;
  while (!condition()) {
    if (deadline.HasPassed()) return false;
    std::this_thread::sleep_for(1ms);
  }
  return true;
}

int CountSharedMemory() {
  constexpr std::string_view kName = "memfd:loden";
  int count = 0;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) count += line.contains(kName) ? 1 : 0;
  for (const auto& fd : std::filesystem::directory_iterator("/proc/self/fd")) {
    std::error_code closed;
    count += std::filesystem::read_symlink(fd, closed).native().contains(kName) ? 1 : 0;
  }
  return count;
}

}  // namespace loden::test
