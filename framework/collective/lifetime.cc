// How Communicators begin and end.

#include <algorithm>
#include <array>
#include <csignal>
#include <future>
#include <thread>
#include <utility>

#include "loden/core/library_thread.h"
#include "loden/core/plugin.h"
#include "loden/framework/collective/communicator_state.h"
#include "loden/framework/creation.h"

namespace loden {
namespace {

// Open MPI installs signal handlers when it starts, and the UCX that it links does when it is
// loaded. This puts the program's own back. Telling them not to would take setenv, which is unsafe
// where there are threads.
class SignalKeeper {
 public:
  SignalKeeper() {
    for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], nullptr, &actions_[i]);
    sigaltstack(nullptr, &stack_);
  }
  ~SignalKeeper() {
    for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &actions_[i], nullptr);
    sigaltstack(&stack_, nullptr);
  }
  SignalKeeper(const SignalKeeper&) = delete;
  SignalKeeper& operator=(const SignalKeeper&) = delete;

 private:
  static constexpr std::array kSignals = {SIGABRT, SIGBUS, SIGFPE, SIGHUP, SIGILL, SIGSEGV};

  std::array<struct sigaction, kSignals.size()> actions_{};
  stack_t stack_{};
};

const CollectiveEngineFactory& FindEngine(std::string_view name) {
  const CollectiveEngineFactory* factory = CollectiveEngineRegistry().Find(name);
  if (factory == nullptr) {
    const SignalKeeper keeper;
    LoadPluginsForBackend(name);
    factory = CollectiveEngineRegistry().Find(name);
  }
  LODEN_REQUIRE(factory != nullptr, kNotFound, "no collective engine '", name,
                "' is registered, and there is no plugin libloden_", name,
                ".so beside libloden.so. Loden has the plugins //:mpi and //:nccl");
  return *factory;
}

void RequirePositive(std::chrono::milliseconds timeout) {
  LODEN_REQUIRE(timeout.count() > 0, kInvalidArgument, "the timeout must be positive, not ",
                timeout.count(), " ms");
}

// The ranks of one process. An engine may wait for its peers as it closes, so they close at once.
class LocalRanks {
 public:
  explicit LocalRanks(std::vector<Communicator> ranks) : ranks_(std::move(ranks)) {}
  ~LocalRanks() {
    std::vector<std::jthread> closers;
    closers.reserve(ranks_.size());
    for (Communicator& rank : ranks_) {
      closers.emplace_back([&rank] {
        internal::is_library_thread = true;
        const Communicator dropped = std::move(rank);
      });
    }
  }
  LocalRanks(const LocalRanks&) = delete;
  LocalRanks& operator=(const LocalRanks&) = delete;

 private:
  std::vector<Communicator> ranks_;
};

}  // namespace

Communicator::Communicator(std::unique_ptr<CollectiveEngine> engine,
                           const CommunicatorOptions& options)
    : state_(new State(std::move(engine), options), [](const State* state) {
        if (!state->is_inherited()) delete state;  // Its thread and its peers are the parent's.
      }) {}

Communicator Communicator::Open(std::string_view engine, const CommunicatorOptions& options) {
  RequirePositive(options.timeout);
  LODEN_REQUIRE(0 <= options.rank && options.rank < options.size, kOutOfRange, "there is no rank ",
                options.rank, " in a communicator of ", options.size);
  const CollectiveEngineFactory& factory = FindEngine(engine);
  if (factory.make_id != nullptr) {
    LODEN_REQUIRE(options.size == 1 || !options.id.empty(), kInvalidArgument, options.size,
                  " ranks need an id from Communicator::MakeId to find each other");
    return {factory.open(options), options};
  }
  LODEN_REQUIRE(options.size == 1 && options.id.empty(), kInvalidArgument, "the ranks of '", engine,
                "' come from its launcher, so it takes no rank, size or id");
  const SignalKeeper keeper;
  return {factory.open(options), options};
}

Communicator Communicator::Open(std::string_view engine, CommunicatorOptions options,
                                const Communicator& peers) {
  FindEngine(engine);  // So that every rank fails alike, before any waits for another.
  const std::string mine = peers.rank() == 0 ? MakeId(engine) : "";
  const Context ctx(peers.place());
  const LoDTensor bytes(To(ctx, FromVector<uint8_t>({mine.begin(), mine.end()})), LoD());
  options.id.assign_range(ToVector<uint8_t>(peers.AllGather(ctx, bytes).values()));
  options.rank = peers.rank();
  options.size = peers.size();
  return Open(engine, options);
}

std::vector<Communicator> Communicator::OpenOnEach(std::string_view engine,
                                                   const std::vector<Place>& places,
                                                   CommunicatorOptions options) {
  LODEN_REQUIRE(!places.empty(), kInvalidArgument, "there are no places to open ranks on");
  for (const Place place : places) {
    LODEN_REQUIRE(std::ranges::count(places, place) == 1, kInvalidArgument, place,
                  " cannot hold two ranks");
    LODEN_REQUIRE(place.backend_index() == places[0].backend_index(), kInvalidArgument, places[0],
                  " and ", place, " are of different back ends");
  }
  options.id = MakeId(engine);
  options.size = static_cast<int>(places.size());
  std::vector<std::future<Communicator>> opening;
  for (options.rank = 0; options.rank < options.size; ++options.rank) {
    options.place = places[options.rank];
    opening.push_back(std::async(std::launch::async, [=] {
      internal::is_library_thread = true;
      return Open(engine, options);
    }));
  }
  std::vector<Communicator> ranks;
  ranks.reserve(opening.size());
  for (std::future<Communicator>& rank : opening) ranks.push_back(rank.get());
  const auto owner = std::make_shared<LocalRanks>(ranks);
  for (Communicator& rank : ranks) rank.state_ = {owner, rank.state_.get()};
  return ranks;
}

std::string Communicator::MakeId(std::string_view engine) {
  const CollectiveEngineFactory& factory = FindEngine(engine);
  LODEN_REQUIRE(factory.make_id != nullptr, kInvalidArgument, "the ranks of '", engine,
                "' come from its launcher, so it has no ids");
  return factory.make_id();
}

std::optional<Communicator> Communicator::Split(int color, int key) const {
  RequireNoGroup("a split");
  Barrier(Context(place()));
  internal::Supervisor& supervisor = state_->supervisor;
  try {
    auto engine = supervisor.engine().Split(color, key, supervisor.timeout());
    if (engine == nullptr) return std::nullopt;
    return Communicator(std::move(engine), {.timeout = supervisor.timeout(),
                                            .compare_arguments = state_->compares_arguments});
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kInvalidArgument) supervisor.Fail(error);
    throw;
  }
}

void Communicator::set_timeout(std::chrono::milliseconds timeout) const {
  RequirePositive(timeout);
  state_->supervisor.set_timeout(timeout);
}

void Communicator::Abort() const {
  if (!state_->is_inherited()) state_->supervisor.Fail({ErrorCode::kDevice, "Abort was called"});
}

void Communicator::ThrowIfFailed() const {
  LODEN_REQUIRE(!state_->is_inherited(), kDevice,
                "a child of fork() cannot use its parent's communicator");
  state_->supervisor.ThrowIfFailed();
}

}  // namespace loden
