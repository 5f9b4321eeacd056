#include "loden/framework/channel/pipe/pipe_engine.h"

#include <algorithm>

namespace loden::channel {

bool PipeEngine::Advance() {
  bool advanced = StartSends();
  advanced |= AdvanceReceives();
  advanced |= host_->Advance();
  if (device_ != nullptr) advanced |= device_->Advance();
  if (!advanced) return false;
  FinishSends();
  AdvanceReceives();
  return true;
}

void PipeEngine::Watch(Wakeups& wakeups) {
  host_->Watch(wakeups);
  if (device_ != nullptr) device_->Watch(wakeups);
  wakeups.needs_polling |= awaits_download_;
}

bool PipeEngine::StartSends() {
  const size_t before = started_;
  for (; started_ < sends_.size(); ++started_) {
    Outgoing& message = *sends_[started_];
    awaits_download_ = !std::ranges::all_of(message.downloads, HasHappened);
    if (awaits_download_) break;
    if (!message.descriptors.empty()) {
      // With one message's descriptors in it at a time, the socket always has room.
      if (started_ > 0) break;
      peer_.Write("", message.descriptors);
    }
    for (auto& transfer : message.transfers.host) host_->Send(transfer);
    for (auto& transfer : message.transfers.device) device_->Send(transfer);
  }
  return started_ > before;
}

void PipeEngine::FinishSends() {
  for (; started_ > 0 && sends_.front()->transfers.AreDone(); --started_) {
    sends_.front()->done = true;
    sends_.pop_front();
  }
}

bool PipeEngine::AdvanceReceives() {
  bool advanced = false;
  while (!receives_.empty() && receives_.front()->transfers.AreDone()) {
    advanced = true;
    Incoming& message = *receives_.front();
    if (!message.NextStage(peer_)) {
      message.done = true;
      receives_.pop_front();
      continue;
    }
    for (auto& transfer : message.transfers.host) host_->Receive(transfer);
    for (auto& transfer : message.transfers.device) device_->Receive(transfer);
  }
  return advanced;
}

}  // namespace loden::channel
