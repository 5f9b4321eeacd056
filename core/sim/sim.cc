#include "loden/core/sim/sim.h"

#include <condition_variable>
#include <mutex>

#include "loden/core/error.h"
#include "loden/core/sim/sim_backend.h"

namespace loden::sim {
namespace {

SimBackend& Sim() { return dynamic_cast<SimBackend&>(Place("sim").backend()); }

}  // namespace

Counters operator-(const Counters& after, const Counters& before) {
  Counters difference = after;
  for (const auto field :
       {&Counters::uploads, &Counters::uploaded_bytes, &Counters::downloads,
        &Counters::downloaded_bytes, &Counters::local_copies, &Counters::peer_copies,
        &Counters::launches, &Counters::events, &Counters::stream_waits, &Counters::host_waits,
        &Counters::allocations, &Counters::device_bytes, &Counters::pinned_bytes}) {
    difference.*field -= before.*field;
  }
  return difference;
}

Counters ReadCounters() { return Sim().counters(); }

std::vector<std::string> TakeReports() { return Sim().TakeReports(); }

ScopedOptions::ScopedOptions(const Options& options)
    : sim_(Sim()), outer_(sim_.SetOptions(options)) {}

ScopedOptions::~ScopedOptions() { sim_.SetOptions(outer_); }

int64_t ScopedOptions::steps() const { return sim_.progress().steps; }

int64_t ScopedOptions::waits() const { return sim_.progress().waits; }

struct Gate::Latch {
  std::mutex mutex;
  std::condition_variable opened;
  bool open = false;
};

Gate::Gate(const Stream& stream) : latch_(std::make_shared<Latch>()) {
  LODEN_REQUIRE(&stream.place().backend() == &Sim(), kInvalidArgument,
                "a gate holds a stream of sim, not of ", stream.place());
  SimBackend::Interpose(stream.native(), [latch = latch_] {
    std::unique_lock lock(latch->mutex);
    latch->opened.wait(lock, [&] { return latch->open; });
  });
}

void Gate::Open() {
  const std::lock_guard lock(latch_->mutex);
  latch_->open = true;
  latch_->opened.notify_all();
}

}  // namespace loden::sim
