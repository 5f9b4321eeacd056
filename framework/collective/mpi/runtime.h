#pragma once

#include <mpi.h>

#include <string_view>

namespace loden::mpi {

// Throws an Error that names the call.
void Check(int status, std::string_view call);

// Lets MPI work, and never blocks.
bool IsDone(MPI_Request& request);

// Initialises MPI unless the program has. If this does, it also finalises MPI when the process
// exits with status 0. Finalising waits for every rank, so after a failure it is left undone, which
// makes mpirun end the job. Thread-safe.
void EnsureInitialized();

// Whether MPI may still be called.
bool IsRunning();

// Says that requests were left unfinished, so that finalising might never return.
void NoteAbandonedRequests();

}  // namespace loden::mpi

#define LODEN_MPI_CHECK(...) ::loden::mpi::Check((__VA_ARGS__), #__VA_ARGS__)
