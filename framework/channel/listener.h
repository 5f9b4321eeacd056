#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "loden/framework/channel/pipe.h"

namespace loden {

// Makes a Pipe for each peer that connects. Thread-safe.
//
//   local://NAME      This host, and only this user. With no name, it picks one.
//   tcp://HOST:PORT   The network, with a secret. No host means loopback, and port 0 picks a port.
//                     The data goes through UCX, and is not encrypted.
//
// Peers are let in by threads of the listener's own, so Connect does not wait for Accept. One that
// stalls, fails to prove itself or sends nonsense is dropped, and affects no other.
class Listener {
 public:
  // The options are those of every pipe that it makes.
  explicit Listener(std::string_view url, const PipeOptions& options = {});
  ~Listener();
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;

  // With the name or port that was picked.
  const std::string& url() const { return url_; }

  // Blocks for the next peer. After a passed deadline the listener goes on.
  std::unique_ptr<Pipe> Accept(Deadline deadline = {});

  // Frees the URL, fails Accept, and closes the pipes that were never accepted.
  void Close();

 private:
  class Door;

  std::string url_;
  std::unique_ptr<Door> door_;
};

}  // namespace loden
