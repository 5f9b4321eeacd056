#pragma once

#include <mpi.h>

#include <array>
#include <cstdint>
#include <list>
#include <optional>
#include <string>
#include <vector>

#include "loden/framework/collective/engine.h"

namespace loden::mpi {

// An MPI communicator, and what its transfers need.
struct Link {
  MPI_Comm comm = MPI_COMM_NULL;
  int64_t max_message_bytes = 0;
  // How many sends and receives there have been with each rank. The count makes a transfer's tag.
  std::vector<uint64_t> sends = {};
  std::vector<uint64_t> receives = {};
};

// Steps that are under way together. MPI writes to it until Advance returns true.
class Exchange {
 public:
  // The arguments must outlive the calls of Advance.
  void Start(Link& link, const CollectiveStep& step);
  // Lets MPI work, and returns whether all is done.
  bool Advance();

  // Describes the first send or receive that the other end did not match. It was left out.
  const std::optional<std::string>& mismatch() const { return mismatch_; }

 private:
  // The two ends of a transfer tell each other its dtype and count, before any values go.
  struct Handshake {
    const Link* link;
    const CollectiveStep* step;
    int tag;
    std::array<int64_t, 2> mine;
    std::array<int64_t, 2> theirs = {};
    MPI_Request heard = MPI_REQUEST_NULL;
  };

  void StartHandshake(Link& link, const CollectiveStep& step);
  void FinishHandshake(const Handshake& handshake);
  void PostInPieces(const Link& link, const CollectiveStep& step, int tag);
  void Post(MPI_Comm comm, const CollectiveStep& step, int tag);
  void PostUnevenGather(MPI_Comm comm, const CollectiveStep& step, MPI_Request* request);

  std::vector<MPI_Request> requests_;
  size_t finished_requests_ = 0;
  std::list<Handshake> open_handshakes_;
  std::list<Handshake> finished_handshakes_;
  std::list<std::vector<int>> block_layouts_;
  std::optional<std::string> mismatch_;
};

}  // namespace loden::mpi
