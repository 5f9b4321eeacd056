// The collective engine "mpi". It makes only non-blocking transfers, so that they can time out.

#include <mpi.h>

#include <atomic>
#include <memory>
#include <tuple>

#include "loden/core/error.h"
#include "loden/framework/collective/engine.h"
#include "loden/framework/collective/mpi/exchange.h"
#include "loden/framework/collective/mpi/reductions.h"
#include "loden/framework/collective/mpi/runtime.h"

namespace loden::mpi {
namespace {

using std::chrono::milliseconds;

// Runs `work`, during which MPI writes to `memory`. A collective cannot be cancelled, so if that
// throws, the memory is never freed.
template <typename T>
void Lending(std::unique_ptr<T>& memory, FunctionRef<void()> work) {
  try {
    work();
  } catch (...) {
    std::ignore = memory.release();
    NoteAbandonedRequests();
    throw;
  }
}

class MpiEngine final : public CollectiveEngine {
 public:
  // Takes over the communicator.
  static std::unique_ptr<CollectiveEngine> Make(MPI_Comm comm, int64_t max_message_bytes) {
    int rank = 0;
    int size = 0;
    LODEN_MPI_CHECK(MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN));
    LODEN_MPI_CHECK(MPI_Comm_rank(comm, &rank));
    LODEN_MPI_CHECK(MPI_Comm_size(comm, &size));
    const std::vector<uint64_t> none(size);
    return std::make_unique<MpiEngine>(Link{comm, max_message_bytes, none, none}, rank, size);
  }

  MpiEngine(Link link, int rank, int size)
      : CollectiveEngine(Place(), rank, size), link_(std::move(link)) {}
  ~MpiEngine() override {
    if (!aborted_ && IsRunning()) MPI_Comm_free(&link_.comm);
  }

  // MPI has no half types, and Open MPI's vector code saturates narrow integers instead of
  // wrapping.
  bool CanReduce(DataType /*narrow*/) const override { return false; }

  void Run(std::span<const CollectiveStep> steps, milliseconds timeout) override {
    EnsureInitialized();
    auto exchange = std::make_unique<Exchange>();
    const auto advance = [&] {
      for (const CollectiveStep& step : steps) {
        LODEN_REQUIRE(!Of(step).aborted_, kDevice, "the communicator was aborted");
      }
      return exchange->Advance();
    };
    Lending(exchange, [&] {
      for (const CollectiveStep& step : steps) exchange->Start(Of(step).link_, step);
      PollUntil(advance, timeout, "MPI");
    });
    for (const CollectiveStep& step : steps) FinishMean(step);
    LODEN_REQUIRE(!exchange->mismatch(), kInvalidArgument, *exchange->mismatch());
  }

  std::unique_ptr<CollectiveEngine> Split(int color, int key, milliseconds /*timeout*/) override {
    MPI_Comm part = MPI_COMM_NULL;
    LODEN_MPI_CHECK(MPI_Comm_split(link_.comm, color < 0 ? MPI_UNDEFINED : color, key, &part));
    return part == MPI_COMM_NULL ? nullptr : Make(part, link_.max_message_bytes);
  }

  void Abort() noexcept override { aborted_ = true; }

 private:
  static MpiEngine& Of(const CollectiveStep& step) { return static_cast<MpiEngine&>(*step.engine); }

  Link link_;
  std::atomic<bool> aborted_ = false;
};

std::unique_ptr<CollectiveEngine> OpenMpi(const CommunicatorOptions& options) {
  LODEN_REQUIRE(options.place.is_cpu(), kInvalidArgument, "MPI works on the CPU, not on ",
                options.place);
  LODEN_REQUIRE(16 <= options.max_message_bytes && options.max_message_bytes <= 1 << 30,
                kOutOfRange, "max_message_bytes must be from 16 to 1 GiB, not ",
                options.max_message_bytes);
  EnsureInitialized();
  // A copy, so that our messages never meet the program's own.
  auto world = std::make_unique<MPI_Comm>(MPI_COMM_NULL);
  Lending(world, [&] {
    MPI_Request request = MPI_REQUEST_NULL;
    LODEN_MPI_CHECK(MPI_Comm_idup(MPI_COMM_WORLD, world.get(), &request));
    PollUntil([&] { return IsDone(request); }, options.timeout, "opening MPI");
  });
  return MpiEngine::Make(*world, options.max_message_bytes);
}

LODEN_REGISTER(CollectiveEngineRegistry(), "mpi", {.open = &OpenMpi});

}  // namespace
}  // namespace loden::mpi
