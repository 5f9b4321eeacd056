#include "loden/core/sim/sim_backend.h"

#include <gflags/gflags.h>

#include <algorithm>
#include <cstring>
#include <thread>
#include <utility>

#include "loden/core/cpu/host_memory.h"
#include "loden/core/error.h"
#include "loden/core/inter_process/inter_process.h"
#include "loden/core/sim/pool.h"
#include "loden/core/sim/queue.h"

DEFINE_uint32(loden_sim_devices, 4, "How many devices the sim back end has, up to 1024.");

namespace loden::sim {
namespace {

struct SimStream {
  std::shared_ptr<Queue> queue;
  size_t number;
};

SimStream& Unwrap(NativeStream stream) {
  LODEN_REQUIRE(stream.handle != nullptr, kInvalidArgument, "sim has no null stream");
  return *static_cast<SimStream*>(stream.handle);
}

}  // namespace

// What an event holds. Until it is recorded it has no queue, and is done.
struct SimBackend::Point {
  static Point& Of(NativeEvent event) { return *static_cast<Point*>(event.handle); }

  std::shared_ptr<Queue> queue;
  uint64_t ticket = 0;
  VectorClock clock;
  void* captured_in = nullptr;  // The stream, if it was being captured.
};

class SimBackend::Range final : public VirtualRange {
 public:
  Range(SimBackend& sim, int device, std::unique_ptr<VirtualRange> host)
      : sim_(sim), device_(device), host_(std::move(host)) {}

  std::byte* data() const override { return host_->data(); }

  bool Commit(size_t offset, size_t bytes) override {
    const std::lock_guard lock(sim_.mutex_);
    if (!sim_.Admit(device_, MemoryKind::kDevice, bytes) || !host_->Commit(offset, bytes))
      return false;
    sim_.Account(device_, MemoryKind::kDevice, static_cast<int64_t>(bytes));
    sim_.checker_.Map(data() + offset, bytes, MemoryKind::kDevice);
    return true;
  }

  void Decommit(size_t offset, size_t bytes) noexcept override {
    if (sim_.fork_generation_ != ForkGeneration()) return;
    const std::lock_guard lock(sim_.mutex_);
    sim_.checker_.Unmap(data() + offset, bytes);
    sim_.Account(device_, MemoryKind::kDevice, -static_cast<int64_t>(bytes));
    host_->Decommit(offset, bytes);
  }

 private:
  SimBackend& sim_;
  int device_;
  std::unique_ptr<VirtualRange> host_;
};

SimBackend::SimBackend()
    : Backend({.memory_is_on_host = true}),
      bytes_on_device_(std::min(FLAGS_loden_sim_devices, 1024U)) {}

bool SimBackend::StepFails() {
  const int64_t past = ++progress_.steps - options_.fail_at_step;
  return options_.fail_at_step > 0 && past >= 0 && past < options_.failures;
}

bool SimBackend::Admit(int device, MemoryKind kind, size_t bytes) {
  ++counters_.allocations;
  if (StepFails()) return false;
  return kind == MemoryKind::kPinned || bytes_on_device_[device] + bytes <= options_.memory_limit;
}

void SimBackend::Account(int device, MemoryKind kind, int64_t bytes) {
  (kind == MemoryKind::kPinned ? counters_.pinned_bytes : counters_.device_bytes) += bytes;
  if (kind == MemoryKind::kDevice) bytes_on_device_[device] += bytes;
}

void* SimBackend::Allocate(int device, MemoryKind kind, size_t bytes) {
  const std::lock_guard lock(mutex_);
  void* data = Admit(device, kind, bytes) ? AllocateHostMemory(bytes) : nullptr;
  if (data == nullptr) return nullptr;
  Account(device, kind, static_cast<int64_t>(bytes));
  checker_.Map(data, bytes, kind);
  return data;
}

void SimBackend::Free(int device, MemoryKind kind, void* data, size_t bytes) noexcept {
  if (fork_generation_ != ForkGeneration())
    return;  // The lock may be held by a thread that is gone.
  const std::lock_guard lock(mutex_);
  checker_.Unmap(data, bytes);
  Account(device, kind, -static_cast<int64_t>(bytes));
  FreeHostMemory(data, bytes);
}

std::unique_ptr<VirtualRange> SimBackend::ReserveAddresses(int device, size_t bytes) {
  const std::lock_guard lock(mutex_);
  auto host = options_.virtual_memory ? ReserveHostAddresses(bytes) : nullptr;
  return host == nullptr ? nullptr : std::make_unique<Range>(*this, device, std::move(host));
}

std::unique_ptr<DevicePool> SimBackend::Open(int device) { return OpenPool({"sim", device}); }

InterProcess* SimBackend::inter_process() {
  static InterProcess* const sharing = MakeHostInterProcess(*this).release();
  return sharing;
}

NativeStream SimBackend::CreateStream(int device) {
  const std::lock_guard lock(mutex_);
  return {device, new SimStream{std::make_shared<Queue>(), checker_.AddStream()}};
}

void SimBackend::DestroyStream(NativeStream stream) noexcept {
  delete static_cast<SimStream*>(stream.handle);
}

NativeEvent SimBackend::CreateEvent(int device) { return {device, new Point}; }

SimBackend::Point SimBackend::Now(NativeStream stream) {
  const auto& [queue, number] = Unwrap(stream);
  return {queue, queue->Ticket(), checker_.Record(number),
          CaptureOf(stream.handle) == nullptr ? nullptr : stream.handle};
}

Capture* SimBackend::CaptureOf(void* stream) {
  const auto found = captures_.find(stream);
  return found == captures_.end() ? nullptr : &found->second;
}

void SimBackend::RequireUncaptured(const Point& point, std::string_view use) {
  if (point.captured_in == nullptr) return;
  if (Capture* capture = CaptureOf(point.captured_in)) capture->Ruin(use);
  Throw(ErrorCode::kDevice, use, " is forbidden for an event that was recorded during capture");
}

bool SimBackend::IsCapturing(NativeStream stream) {
  const std::lock_guard lock(mutex_);
  return captures_.contains(stream.handle);
}

void SimBackend::BeginCapture(NativeStream stream) {
  const std::lock_guard lock(mutex_);
  LODEN_REQUIRE(captures_.try_emplace(stream.handle).second, kDevice,
                "the stream is being captured already");
}

std::unique_ptr<NativeGraph> SimBackend::EndCapture(NativeStream stream) {
  std::unique_lock lock(mutex_);
  const auto ended = captures_.extract(stream.handle);
  lock.unlock();  // A ruined one is destroyed here, and may own sim's memory.
  LODEN_REQUIRE(!ended.empty(), kDevice, "the stream is not being captured");
  return std::move(ended.mapped()).Finish(*this);
}

void SimBackend::KeepWithGraph(NativeStream stream, std::shared_ptr<void> object) {
  const std::lock_guard lock(mutex_);
  if (Capture* capture = CaptureOf(stream.handle)) capture->Keep(std::move(object));
}

void SimBackend::Record(NativeEvent event, NativeStream stream) {
  LODEN_REQUIRE(event.device == stream.device, kDevice, "an event of sim:", event.device,
                " cannot be recorded on sim:", stream.device);
  const std::lock_guard lock(mutex_);
  ++counters_.events;
  Point::Of(event) = Now(stream);
}

void SimBackend::Wait(NativeStream stream, NativeEvent event) {
  const std::lock_guard lock(mutex_);
  const Point& point = Point::Of(event);
  RequireUncaptured(point, "a stream's wait");  // CUDA would capture both streams from here on.
  if (Capture* capture = CaptureOf(stream.handle)) capture->Ruin("a wait for outside work");
  ++counters_.stream_waits;
  if (WaitIsDropped() || point.queue == nullptr) return;
  checker_.StreamWaited(Unwrap(stream).number, point.clock);
  Interpose(stream, [queue = point.queue, ticket = point.ticket] { queue->Await(ticket); });
}

bool SimBackend::IsDone(NativeEvent event) {
  const std::lock_guard lock(mutex_);
  const Point& point = Point::Of(event);
  RequireUncaptured(point, "a poll");
  if (point.queue != nullptr && !point.queue->IsDone(point.ticket)) return false;
  checker_.HostPolled(point.clock);
  return true;
}

void SimBackend::Await(std::unique_lock<std::mutex> lock, const Point& point) {
  RequireUncaptured(point, "a wait by the host");
  ++counters_.host_waits;
  if (WaitIsDropped() || point.queue == nullptr) return;
  lock.unlock();
  point.queue->Await(point.ticket);
  lock.lock();
  checker_.HostWaited(point.clock);
}

void SimBackend::Synchronize(NativeStream stream) {
  std::unique_lock lock(mutex_);
  const Point point = Now(stream);
  Await(std::move(lock), point);
}

void SimBackend::Synchronize(NativeEvent event) {
  std::unique_lock lock(mutex_);
  const Point point = Point::Of(event);
  Await(std::move(lock), point);
}

void SimBackend::Interpose(NativeStream stream, std::function<void()> task) {
  Unwrap(stream).queue->Push(std::move(task));
}

// A refused task is left to the caller, to destroy outside the lock: it may own sim's memory.
void SimBackend::Push(NativeStream stream, const char* what, std::function<void()>&& task) {
  LODEN_REQUIRE(!StepFails(), kDevice, "an injected failure of a ", what,
                " on sim:", stream.device);
  if (options_.max_delay.count() > 0) {
    const std::chrono::microseconds delay(delays_() % options_.max_delay.count());
    Interpose(stream, [delay] { std::this_thread::sleep_for(delay); });
  }
  Interpose(stream, std::move(task));
}

void SimBackend::Copy(NativeStream stream, void* to, Place to_place, const void* from,
                      Place from_place, size_t bytes) {
  const std::lock_guard lock(mutex_);
  if (Capture* capture = CaptureOf(stream.handle)) {
    if (!checker_.Owns(to) || !checker_.Owns(from)) capture->Ruin("a copy of pageable memory");
    return capture->Add(
        [=](Backend& sim, NativeStream on) { sim.Copy(on, to, to_place, from, from_place, bytes); },
        {{{to, bytes, Access::kWrite}, {from, bytes, Access::kRead}}});
  }
  Push(stream, "copy", [=] { std::memcpy(to, from, bytes); });
  checker_.Copy(Unwrap(stream).number, to, to_place, from, from_place, bytes);
  if (from_place.is_cpu()) {
    ++counters_.uploads;
    counters_.uploaded_bytes += static_cast<int64_t>(bytes);
  } else if (to_place.is_cpu()) {
    ++counters_.downloads;
    counters_.downloaded_bytes += static_cast<int64_t>(bytes);
  } else {
    ++(to_place == from_place ? counters_.local_copies : counters_.peer_copies);
  }
}

void SimBackend::Fill(NativeStream stream, void* data, uint8_t value, size_t bytes) {
  const std::lock_guard lock(mutex_);
  const MemoryAccess write{data, bytes, Access::kWrite};
  if (Capture* capture = CaptureOf(stream.handle)) {
    return capture->Add([=](Backend& sim, NativeStream on) { sim.Fill(on, data, value, bytes); },
                        {&write, 1});
  }
  Push(stream, "launch", [=] { std::memset(data, value, bytes); });
  checker_.Launch(Unwrap(stream).number, "fill", {&write, 1});
  ++counters_.launches;
}

void SimBackend::Enqueue(NativeStream stream, std::function<void()> task) {
  const std::lock_guard lock(mutex_);
  if (Capture* capture = CaptureOf(stream.handle)) return capture->AddTask(std::move(task));
  Push(stream, "launch", std::move(task));
  ++counters_.launches;
}

void SimBackend::OnLaunch(NativeStream stream, std::string_view name,
                          std::span<const MemoryAccess> accesses) {
  const std::lock_guard lock(mutex_);
  if (Capture* capture = CaptureOf(stream.handle)) return capture->Announce(name, accesses);
  checker_.Launch(Unwrap(stream).number, name, accesses);
}

void SimBackend::OnHostAccess(const MemoryAccess& access) {
  if (fork_generation_ != ForkGeneration()) return;
  const std::lock_guard lock(mutex_);
  checker_.HostAccess(access);
}

void SimBackend::OnAcquire(const void* data, size_t bytes, bool for_host) {
  if (fork_generation_ != ForkGeneration()) return;
  const std::lock_guard lock(mutex_);
  checker_.Acquire(data, bytes, for_host);
}

void SimBackend::OnRelease(const void* data, size_t bytes) {
  if (fork_generation_ != ForkGeneration()) return;
  const std::lock_guard lock(mutex_);
  // A graph's temporaries are dropped before it runs, and stay its own until they are reused.
  for (const auto& [stream, capture] : captures_) {
    if (capture.Touches(data, bytes)) return;
  }
  checker_.Release(data, bytes);
}

Options SimBackend::SetOptions(const Options& options) {
  const std::lock_guard lock(mutex_);
  progress_ = {};
  delays_.seed(options.delay_seed);
  return std::exchange(options_, options);
}

SimBackend::Progress SimBackend::progress() const {
  const std::lock_guard lock(mutex_);
  return progress_;
}

Counters SimBackend::counters() const {
  const std::lock_guard lock(mutex_);
  return counters_;
}

std::vector<std::string> SimBackend::TakeReports() {
  const std::lock_guard lock(mutex_);
  return checker_.TakeReports();
}

std::unique_ptr<Backend> MakeSimBackend() { return std::make_unique<SimBackend>(); }

}  // namespace loden::sim
