#pragma once

#include <string>
#include <string_view>

#include "loden/framework/channel/connection.h"

namespace loden::channel {

// What a URL names, and who may use it: listener.h has the forms.
class Endpoint {
 public:
  // Throws if the URL is malformed, or is for the network and there is no secret.
  Endpoint(std::string_view url, std::string secret);

  // With the name or port that Listen chose.
  std::string url() const;

  // The sockets do not block.
  Descriptor Listen();
  Descriptor Connect(Deadline deadline) const;
  // None if nobody is waiting. Throws if the process is out of descriptors or memory.
  Descriptor Accept(const Descriptor& listening) const;

  // Each end shows that it knows the secret, without sending it. The listener goes second, so a
  // stranger who connects gets nothing to guess the secret from.
  void ProveToListener(Connection& listener) const;
  void ProveToClient(Connection& client) const;

 private:
  bool is_local_;
  std::string name_;  // Or the host.
  std::string port_;
  std::string secret_;
};

}  // namespace loden::channel
