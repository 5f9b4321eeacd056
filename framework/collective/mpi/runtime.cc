#include "loden/framework/collective/mpi/runtime.h"

#include <dlfcn.h>

#include <array>
#include <atomic>
#include <cstdlib>

#include "loden/core/error.h"
#include "loden/core/fork.h"

namespace loden::mpi {
namespace {

constinit std::atomic<bool> has_abandoned_requests = false;
// Of the process that MPI belongs to.
constinit uint32_t fork_generation = 0;

// Open MPI's own plugins look for its symbols in the global scope.
void MakeSymbolsGlobal() {
  Dl_info library{};
  if (dladdr(reinterpret_cast<void*>(&MPI_Init_thread), &library) == 0) return;
  dlopen(library.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);
}

void FinalizeAfterSuccess(int exit_status, void* /*argument*/) {
  if (exit_status == 0 && !has_abandoned_requests && IsRunning()) MPI_Finalize();
}

void Initialize() {
  fork_generation = ForkGeneration();
  int initialized = 0;
  LODEN_MPI_CHECK(MPI_Initialized(&initialized));
  if (initialized != 0) return;
  MakeSymbolsGlobal();
  int provided = 0;
  LODEN_MPI_CHECK(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &provided));
  LODEN_MPI_CHECK(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN));
  LODEN_MPI_CHECK(MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN));
  on_exit(&FinalizeAfterSuccess, nullptr);
}

}  // namespace

void Check(int status, std::string_view call) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  Throw(ErrorCode::kDevice, call.substr(0, call.find('(')), " failed with ", text.data());
}

bool IsDone(MPI_Request& request) {
  int done = 0;
  LODEN_MPI_CHECK(MPI_Test(&request, &done, MPI_STATUS_IGNORE));
  return done != 0;
}

void EnsureInitialized() {
  [[maybe_unused]] static const bool initialized = (Initialize(), true);
  LODEN_REQUIRE(IsRunning(), kDevice,
                "MPI cannot be used after MPI_Finalize, or in a child of fork()");
}

bool IsRunning() {
  int finalized = 0;
  return fork_generation == ForkGeneration() && MPI_Finalized(&finalized) == MPI_SUCCESS &&
         finalized == 0;
}

void NoteAbandonedRequests() { has_abandoned_requests = true; }

}  // namespace loden::mpi
