#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <random>
#include <vector>

#include "loden/core/backend.h"
#include "loden/core/backend_extensions.h"
#include "loden/core/driver_pool.h"
#include "loden/core/sim/capture.h"
#include "loden/core/sim/checker.h"
#include "loden/core/sim/sim.h"

namespace loden::sim {

// The simulated device; sim.h has its controls. One lock puts all calls in one order, which is the
// order that the checker sees.
class SimBackend final : public Backend,
                         public GraphCapturer,
                         private DriverPool,
                         private Observer {
 public:
  SimBackend();

  int DeviceCount() override { return static_cast<int>(bytes_on_device_.size()); }
  void* Allocate(int device, MemoryKind kind, size_t bytes) override;
  void Free(int device, MemoryKind kind, void* data, size_t bytes) noexcept override;
  NativeStream CreateStream(int device) override;
  void DestroyStream(NativeStream stream) noexcept override;
  void Synchronize(NativeStream stream) override;
  NativeEvent CreateEvent(int device) override;
  void Record(NativeEvent event, NativeStream stream) override;
  void Wait(NativeStream stream, NativeEvent event) override;
  bool IsDone(NativeEvent event) override;
  void Synchronize(NativeEvent event) override;
  void Copy(NativeStream stream, void* to, Place to_place, const void* from, Place from_place,
            size_t bytes) override;
  void Fill(NativeStream stream, void* data, uint8_t value, size_t bytes) override;
  void Enqueue(NativeStream stream, std::function<void()> task) override;
  std::unique_ptr<VirtualRange> ReserveAddresses(int device, size_t bytes) override;
  DriverPool* driver_pool() override { return this; }
  bool IsCapturing(NativeStream stream) override;
  InterProcess* inter_process() override;
  Observer* observer() override { return this; }

  void BeginCapture(NativeStream stream) override;
  std::unique_ptr<NativeGraph> EndCapture(NativeStream stream) override;
  void KeepWithGraph(NativeStream stream, std::shared_ptr<void> object) override;

  // Queues a task that is not counted, delayed or made to fail.
  static void Interpose(NativeStream stream, std::function<void()> task);

  struct Progress {
    int64_t steps = 0;
    int64_t waits = 0;
  };
  // Returns the options that they replace, and starts the progress again.
  Options SetOptions(const Options& options);
  Progress progress() const;
  Counters counters() const;
  std::vector<std::string> TakeReports();

 private:
  struct Point;
  class Range;

  std::unique_ptr<DevicePool> Open(int device) override;

  void OnLaunch(NativeStream stream, std::string_view name,
                std::span<const MemoryAccess> accesses) override;
  void OnHostAccess(const MemoryAccess& access) override;
  void OnAcquire(const void* data, size_t bytes, bool for_host) override;
  void OnRelease(const void* data, size_t bytes) override;

  // These need the lock held.
  Capture* CaptureOf(void* stream);
  void RequireUncaptured(const Point& point, std::string_view use);
  bool StepFails();
  bool WaitIsDropped() { return ++progress_.waits == options_.drop_wait; }
  void Push(NativeStream stream, const char* what, std::function<void()>&& task);
  Point Now(NativeStream stream);
  void Await(std::unique_lock<std::mutex> lock, const Point& point);
  bool Admit(int device, MemoryKind kind, size_t bytes);
  void Account(int device, MemoryKind kind, int64_t bytes);

  mutable std::mutex mutex_;
  Checker checker_;
  Options options_;
  Progress progress_;
  Counters counters_;
  std::map<void*, Capture> captures_;
  std::mt19937_64 delays_;
  std::vector<size_t> bytes_on_device_;
  const uint32_t fork_generation_ = ForkGeneration();
};

std::unique_ptr<Backend> MakeSimBackend();

}  // namespace loden::sim
