#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include "loden/core/place.h"

namespace loden {

// How the ranks' values are combined. Integers wrap. For bools, a sum or maximum is "any", and a
// product or minimum is "all". Complex numbers have only a sum and a mean, and integers no mean.
enum class Reduction : uint8_t { kSum, kProduct, kMin, kMax, kMean };

struct CommunicatorOptions {
  // Where the engine works: the CPU for MPI, and this rank's GPU for NCCL.
  Place place = {};

  // For an engine that no launcher starts, such as NCCL. One rank calls Communicator::MakeId, and
  // gives the result to the others. A lone rank needs no id.
  int rank = 0;
  int size = 1;
  std::string id = {};

  // How long opening, or any one call, may take before the Communicator is aborted.
  std::chrono::milliseconds timeout = std::chrono::minutes(10);

  // The next two must be the same on every rank.

  // Whether the ranks compare their arguments before each collective. That takes one more small
  // exchange and makes the host wait, so by default only engines on the CPU do it.
  std::optional<bool> compare_arguments = {};
  // MPI, which counts in 32 bits, gets longer transfers in pieces. From 16 bytes to 1 GiB.
  int64_t max_message_bytes = int64_t{1} << 30;
};

}  // namespace loden
