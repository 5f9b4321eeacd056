#pragma once

#include <vector>

namespace loden::cuda {

// The other devices that can address this one's memory.
std::vector<int> PeersOf(int device);

// Lets each of two devices address the blocks that the other has from cudaMalloc, if they can. Only
// the first call for a pair reaches the driver.
bool ConnectPeers(int a, int b);

}  // namespace loden::cuda
