#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "loden/framework/channel/channel_error.h"
#include "loden/framework/channel/descriptor.h"

namespace loden::channel {

// The socket over which two ends agree on their links, and by which each learns that the other is
// gone. The data does not go through it. Its calls block, and throw if the deadline passes or the
// peer leaves.
class Connection {
 public:
  // The kernel's limit.
  static constexpr size_t kMaxDescriptors = 253;

  struct Note {
    std::string bytes;
    std::vector<Descriptor> descriptors;
  };

  // Greets the peer, which must run as the same user if the socket is a Unix one.
  Connection(Descriptor socket, Deadline deadline);

  int socket() const { return socket_.get(); }
  // Readable once a local peer has ended, even if its children hold the socket open. May be -1.
  int peer_process() const { return peer_process_.get(); }
  Deadline deadline() const { return deadline_; }
  // Whether it is a Unix socket. Only those carry descriptors.
  bool is_local() const { return is_local_; }
  bool is_within_process() const { return is_within_process_; }

  // Notes are of at most 64 KiB.
  void Write(std::string_view bytes, std::span<const int> descriptors = {});
  Note Read();
  bool HasNote() const;
  // Both ends write, and then read. The peer must send as many descriptors.
  Note Exchange(std::string_view bytes, std::span<const int> descriptors = {});
  // Whether both ends say yes.
  bool Agree(bool yes) { return Exchange(yes ? "yes" : "no").bytes == "yes" && yes; }
  // Within a process: gives the peer `mine`, and returns what it gave.
  template <typename T>
  std::shared_ptr<T> ExchangeObject(std::shared_ptr<T> mine) {
    return std::static_pointer_cast<T>(ExchangeUntyped(std::move(mine)));
  }

  // From here on, Write and Read throw rather than wait.
  void StopWaiting() { deadline_ = Deadline::Clock::now(); }
  // Tells the peer that this end is gone, even if a child of fork() holds the socket.
  void HangUp();

 private:
  void ReadExactly(std::span<char> bytes, std::vector<Descriptor>& descriptors);
  void AwaitRetry(int16_t events);
  std::shared_ptr<void> ExchangeUntyped(std::shared_ptr<void> mine);

  Descriptor socket_;
  Descriptor peer_process_;
  Deadline deadline_;
  bool is_local_ = false;
  bool is_within_process_ = false;
};

// Bytes that nobody can guess.
std::string RandomBytes(size_t count);

}  // namespace loden::channel
