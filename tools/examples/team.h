#pragma once

#include <cstdlib>
#include <optional>
#include <string>

#include "loden/framework/collective/communicator.h"
#include "loden/tools/examples/classifier.h"

namespace loden::examples {

// The processes that train one model: all the ranks under mpirun, and otherwise this one alone.
// Each holds the whole model, studies its share of a batch, and learns from all the shares.
class Team {
 public:
  // With CUDA, the ranks on one machine take a GPU each, counting from that of `place`.
  explicit Team(Place place) : ctx_(place) {
    const char* local_rank = std::getenv("OMPI_COMM_WORLD_LOCAL_RANK");
    if (local_rank == nullptr) return;
    ranks_ = Communicator::Open("mpi");
    if (place.backend_name() != "cuda") return;
    ctx_ = Context(Place("cuda", place.device() + std::stoi(local_rank)));
    ranks_ = Communicator::Open("nccl", {.place = ctx_.place()}, *ranks_);
  }

  const Context& context() const { return ctx_; }
  int size() const { return ranks_ ? ranks_->size() : 1; }
  bool leads() const { return !ranks_ || ranks_->rank() == 0; }

  // This rank's lines, which may be none.
  Batch ShareOf(const Batch& batch) const {
    if (!ranks_) return batch;
    return {SplitBatch(batch.words, size())[ranks_->rank()],
            batch.labels.Chunk(0, size())[ranks_->rank()]};
  }

  // The lesson of the whole batch.
  Lesson AddUp(Lesson lesson) const {
    if (!ranks_) return lesson;
    ranks_->Group([&] {
      ranks_->AllReduce(ctx_, lesson.loss);
      ranks_->AllReduce(ctx_, lesson.dhead);
    });
    lesson.dtable = ranks_->AllGather(ctx_, lesson.dtable);
    return lesson;
  }

 private:
  Context ctx_;
  std::optional<Communicator> ranks_;
};

}  // namespace loden::examples
