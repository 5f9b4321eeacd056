#include "loden/tools/bench/channel/exchange.h"

#include <sched.h>
#include <sys/mman.h>

#include <new>

namespace loden::bench {

Buffer::Buffer(size_t bytes) : data_(nullptr, std::free), size_(bytes) {
  constexpr size_t kHugePage = 2 << 20;
  void* data = nullptr;
  if (posix_memalign(&data, bytes < kHugePage ? 4096 : kHugePage, bytes) != 0)
    throw std::bad_alloc();
  data_.reset(static_cast<std::byte*>(data));
  if (bytes >= kHugePage) madvise(data, bytes, MADV_HUGEPAGE);
  std::ranges::fill(this->bytes(), std::byte{0});
}

void TakeCore(int side, const Arguments& arguments) {
  cpu_set_t cores;
  if (arguments.Text("cores") != "apart" || sched_getaffinity(0, sizeof(cores), &cores) != 0)
    return;
  for (int core = 0, seen = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &cores) && seen++ != side) CPU_CLR(core, &cores);
  }
  sched_setaffinity(0, sizeof(cores), &cores);  // With one core, the second side stays on it.
}

}  // namespace loden::bench
