#include "loden/core/sim/capture.h"

#include <utility>

#include "loden/core/capture.h"
#include "loden/core/error.h"
#include "loden/core/sim/sim_backend.h"

namespace loden::sim {

class Capture::Graph final : public NativeGraph {
 public:
  Graph(Backend& sim, Capture capture)
      : sim_(sim), capture_(std::make_shared<Capture>(std::move(capture))) {}

  void Launch(NativeStream stream) override {
    for (const Step& step : capture_->steps_) step(sim_, stream);
    SimBackend::Interpose(stream, [kept = capture_] {});
  }

 private:
  Backend& sim_;
  std::shared_ptr<const Capture> capture_;
};

void Capture::Add(Step step, std::span<const MemoryAccess> accesses) {
  RequireWhole();
  steps_.push_back(std::move(step));
  for (const MemoryAccess& access : accesses) touched_.insert(access.data);
}

bool Capture::Touches(const void* data, size_t bytes) const {
  return touched_.lower_bound(data) !=
         touched_.lower_bound(static_cast<const std::byte*>(data) + bytes);
}

void Capture::Announce(std::string_view name, std::span<const MemoryAccess> accesses) {
  announced_ = Kernel{std::string(name), {accesses.begin(), accesses.end()}};
}

void Capture::AddTask(std::function<void()>&& task) {
  if (!announced_) ThrowNotCapturable("host code that is queued with Stream::Enqueue");
  RequireWhole();
  Add(
      [kernel = *announced_, task = std::move(task)](Backend& sim, NativeStream stream) {
        sim.observer()->OnLaunch(stream, kernel.name, kernel.accesses);
        sim.Enqueue(stream, task);
      },
      announced_->accesses);
  announced_.reset();
}

void Capture::Ruin(std::string_view cause) {
  ruined_by_ = cause;
  Throw(ErrorCode::kDevice, cause, " is forbidden during capture");
}

void Capture::RequireWhole() const {
  LODEN_REQUIRE(ruined_by_.empty(), kDevice, "the capture was ruined by ", ruined_by_);
}

std::unique_ptr<NativeGraph> Capture::Finish(Backend& sim) && {
  RequireWhole();
  return std::make_unique<Graph>(sim, std::move(*this));
}

}  // namespace loden::sim
