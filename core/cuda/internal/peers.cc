#include "loden/core/cuda/internal/peers.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <utility>

#include "loden/core/cuda/internal/calls.h"
#include "loden/core/fork.h"

namespace loden::cuda {
namespace {

bool CanAccess(int device, int owner) {
  int can = 0;
  LODEN_CUDA_CHECK(cudaDeviceCanAccessPeer(&can, device, owner));
  return can != 0;
}

// It may fail though it is possible: a device without a switch has at most eight peers.
bool Enable(int device, int owner) {
  const OutsideCapture scope(device);
  if (!CanAccess(device, owner)) return false;
  const cudaError_t status = cudaDeviceEnablePeerAccess(owner, 0);
  return Succeeded(status) || status == cudaErrorPeerAccessAlreadyEnabled;
}

struct Connections {
  std::mutex mutex;
  std::map<std::pair<int, int>, bool> by_pair;
};

}  // namespace

std::vector<int> PeersOf(int device) {
  int count = 0;
  LODEN_CUDA_CHECK(cudaGetDeviceCount(&count));
  std::vector<int> peers;
  for (int other = 0; other < count; ++other) {
    if (other != device && CanAccess(other, device)) peers.push_back(other);
  }
  return peers;
}

bool ConnectPeers(int a, int b) {
  if (a == b) return true;
  auto& [mutex, by_pair] = PerProcess<Connections>();
  const std::pair<int, int> pair = std::minmax(a, b);
  const std::lock_guard lock(mutex);
  if (const auto known = by_pair.find(pair); known != by_pair.end()) return known->second;
  return by_pair[pair] = Enable(a, b) && Enable(b, a);
}

}  // namespace loden::cuda
