#include "loden/framework/collective/mpi/exchange.h"

#include <algorithm>
#include <cstring>
#include <functional>
#include <numeric>
#include <utility>

#include "loden/core/error.h"
#include "loden/framework/collective/mpi/reductions.h"
#include "loden/framework/collective/mpi/runtime.h"

namespace loden::mpi {
namespace {

using enum Collective;

constexpr int kSenderTag = 0;
constexpr int kReceiverTag = 1;
constexpr int kCollectiveTag = 2;  // For the pieces of an all-to-all.
constexpr int kFirstTransferTag = 3;
constexpr int kTransferTags = 32'000;  // MPI promises tags up to 32,767.

// Of its larger buffer.
int64_t TotalBytes(const CollectiveStep& step) {
  int64_t count = step.count;
  if (!step.counts.empty()) {
    count = std::ranges::fold_left(step.counts, int64_t{0}, std::plus());
  } else if (step.kind == kAllGather || step.kind == kReduceScatter || step.kind == kAllToAll) {
    count *= step.engine->size();
  }
  return count * SizeOf(step.dtype);
}

}  // namespace

void Exchange::Start(Link& link, const CollectiveStep& step) {
  IsPointToPoint(step.kind) ? StartHandshake(link, step) : PostInPieces(link, step, kCollectiveTag);
}

bool Exchange::Advance() {
  for (auto next = open_handshakes_.begin(); next != open_handshakes_.end();) {
    const auto handshake = next++;
    if (!IsDone(handshake->heard)) continue;
    finished_handshakes_.splice(finished_handshakes_.end(), open_handshakes_, handshake);
    FinishHandshake(*handshake);
  }
  while (finished_requests_ < requests_.size() && IsDone(requests_[finished_requests_])) {
    ++finished_requests_;
  }
  return open_handshakes_.empty() && finished_requests_ == requests_.size();
}

void Exchange::StartHandshake(Link& link, const CollectiveStep& step) {
  const bool sends = step.kind == kSend;
  // Handshakes may be seen to finish in any order, so each transfer has a tag of its own.
  const uint64_t number = (sends ? link.sends : link.receives)[step.peer]++;
  Handshake& handshake = open_handshakes_.emplace_back(
      Handshake{.link = &link,
                .step = &step,
                .tag = kFirstTransferTag + static_cast<int>(number % kTransferTags),
                .mine = {std::to_underlying(step.dtype), step.count}});
  LODEN_MPI_CHECK(MPI_Irecv(handshake.theirs.data(), 2, MPI_INT64_T, step.peer,
                            sends ? kReceiverTag : kSenderTag, link.comm, &handshake.heard));
  LODEN_MPI_CHECK(MPI_Isend(handshake.mine.data(), 2, MPI_INT64_T, step.peer,
                            sends ? kSenderTag : kReceiverTag, link.comm,
                            &requests_.emplace_back()));
}

void Exchange::FinishHandshake(const Handshake& handshake) {
  const CollectiveStep& step = *handshake.step;
  if (handshake.mine == handshake.theirs) return PostInPieces(*handshake.link, step, handshake.tag);
  if (mismatch_) return;
  const bool sends = step.kind == kSend;
  const auto [sent_dtype, sent] = sends ? handshake.mine : handshake.theirs;
  const auto [wanted_dtype, wanted] = sends ? handshake.theirs : handshake.mine;
  mismatch_ = StrCat("rank ", sends ? step.engine->rank() : step.peer, " sends ", sent, ' ',
                     static_cast<DataType>(sent_dtype), " elements, but rank ",
                     sends ? step.peer : step.engine->rank(), " expects ", wanted, ' ',
                     static_cast<DataType>(wanted_dtype), " elements");
}

void Exchange::PostInPieces(const Link& link, const CollectiveStep& step, int tag) {
  if (TotalBytes(step) <= link.max_message_bytes) return Post(link.comm, step, tag);
  const int64_t size = SizeOf(step.dtype);
  const int64_t most = link.max_message_bytes / size;
  for (CollectiveStep& piece : BlockByBlock(step)) {
    for (int64_t left = piece.count; left > 0; left -= piece.count) {
      piece.count = std::min(left, most);
      Post(link.comm, piece, tag);
      if (piece.input != nullptr) piece.input += piece.count * size;
      if (piece.output != nullptr) piece.output += piece.count * size;
    }
  }
}

void Exchange::Post(MPI_Comm comm, const CollectiveStep& step, int tag) {
  MPI_Request* const request = &requests_.emplace_back(MPI_REQUEST_NULL);
  const auto count = static_cast<int>(step.count);
  const auto bytes = static_cast<int>(step.count * SizeOf(step.dtype));
  const void* const input = step.input == step.output ? MPI_IN_PLACE : step.input;
  const bool reduces = IsReduction(step.kind);
  MPI_Datatype type = reduces ? TypeFor(step.dtype) : MPI_BYTE;
  MPI_Op op = reduces ? OperatorFor(step.reduction, step.dtype) : MPI_OP_NULL;
  switch (step.kind) {
    case kBroadcast: {
      if (step.input != nullptr && step.output != nullptr)
        std::memcpy(step.output, step.input, bytes);
      // The root only reads it.
      std::byte* const buffer =
          step.input != nullptr ? const_cast<std::byte*>(step.input) : step.output;
      return LODEN_MPI_CHECK(MPI_Ibcast(buffer, bytes, type, step.peer, comm, request));
    }
    case kReduce:
      return LODEN_MPI_CHECK(
          MPI_Ireduce(input, step.output, count, type, op, step.peer, comm, request));
    case kAllReduce:
      return LODEN_MPI_CHECK(MPI_Iallreduce(input, step.output, count, type, op, comm, request));
    case kAllGather:
      if (!step.counts.empty()) return PostUnevenGather(comm, step, request);
      return LODEN_MPI_CHECK(
          MPI_Iallgather(step.input, bytes, type, step.output, bytes, type, comm, request));
    case kReduceScatter:
      return LODEN_MPI_CHECK(
          MPI_Ireduce_scatter_block(step.input, step.output, count, type, op, comm, request));
    case kAllToAll:
      return LODEN_MPI_CHECK(
          MPI_Ialltoall(step.input, bytes, type, step.output, bytes, type, comm, request));
    case kSend:
      return LODEN_MPI_CHECK(MPI_Isend(step.input, bytes, type, step.peer, tag, comm, request));
    case kReceive:
      return LODEN_MPI_CHECK(MPI_Irecv(step.output, bytes, type, step.peer, tag, comm, request));
    case kBarrier:
      return LODEN_MPI_CHECK(MPI_Ibarrier(comm, request));
  }
}

void Exchange::PostUnevenGather(MPI_Comm comm, const CollectiveStep& step, MPI_Request* request) {
  std::vector<int>& sizes = block_layouts_.emplace_back();
  for (const int64_t count : step.counts)
    sizes.push_back(static_cast<int>(count * SizeOf(step.dtype)));
  std::vector<int>& offsets = block_layouts_.emplace_back(sizes.size());
  std::exclusive_scan(sizes.begin(), sizes.end(), offsets.begin(), 0);
  LODEN_MPI_CHECK(MPI_Iallgatherv(step.input, sizes[step.engine->rank()], MPI_BYTE, step.output,
                                  sizes.data(), offsets.data(), MPI_BYTE, comm, request));
}

}  // namespace loden::mpi
