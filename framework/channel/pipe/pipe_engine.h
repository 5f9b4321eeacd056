#pragma once

#include <deque>
#include <memory>

#include "loden/framework/channel/pipe/incoming.h"
#include "loden/framework/channel/pipe/outgoing.h"

namespace loden::channel {

// Moves whole messages over a CPU link and, if there is one, a device link.
class PipeEngine final : public Engine {
 public:
  PipeEngine(Connection& peer, std::unique_ptr<Link<CpuBuffer>> host,
             std::unique_ptr<Link<CudaBuffer>> device)
      : peer_(peer), host_(std::move(host)), device_(std::move(device)) {}

  void Send(Outgoing& message) { sends_.push_back(&message); }
  void Receive(Incoming& message) { receives_.push_back(&message); }

  bool Advance() override;
  void Watch(Wakeups& wakeups) override;

 private:
  bool StartSends();
  void FinishSends();
  bool AdvanceReceives();

  Connection& peer_;
  const std::unique_ptr<Link<CpuBuffer>> host_;
  const std::unique_ptr<Link<CudaBuffer>> device_;
  std::deque<Outgoing*> sends_;
  std::deque<Incoming*> receives_;
  size_t started_ = 0;  // Of the sends.
  bool awaits_download_ = false;
};

}  // namespace loden::channel
