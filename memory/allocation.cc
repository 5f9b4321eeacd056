#include "loden/memory/allocation.h"

#include <glog/logging.h>

#include <utility>

#include "loden/core/error.h"
#include "loden/core/janitor.h"
#include "loden/memory/handle_cache.h"
#include "loden/memory/recording.h"

namespace loden {
namespace {

// An Allocation that owns a `State`, and hands it to `State::Release` at the end.
template <typename State>
std::shared_ptr<Allocation> MakeOwning(void* data, size_t size, MemorySpace space, StreamId stream,
                                       State state) {
  auto owned = std::make_unique<State>(std::move(state));
  const auto release = [](Allocation& allocation) noexcept {
    std::unique_ptr<State>(static_cast<State*>(allocation.owner()))->Release(allocation);
  };
  auto allocation = internal::MakeAllocation(data, size, space, stream, release, owned.get());
  owned.release();  // NOLINT(bugprone-unused-return-value): the allocation has it now.
  return allocation;
}

struct Foreign {
  void Release(Allocation& allocation) {
    if (deleter) AfterLastUse(allocation, std::move(deleter));
  }

  std::function<void()> deleter;
};

struct Wrapped {
  void Release(Allocation& outer) {
    inner->log().swap(outer.log());
    on_release(std::move(inner));
  }

  std::shared_ptr<Allocation> inner;
  std::function<void(std::shared_ptr<Allocation>)> on_release;
};

}  // namespace

void Allocation::Order(const Stream& stream, Access access) const {
  LODEN_REQUIRE(!stream.is_host() || place().is_cpu(), kInvalidArgument,
                "the host cannot touch memory on ", place(), ": copy it to the CPU first");
  log_.Order(stream, access);
  if (stream.is_host()) ObserveHostAccess({data_, size_, access});
  if (auto* recording = internal::Recording::Of(stream.id())) {
    auto& self = const_cast<Allocation&>(*this);  // Only the destructor reads what this changes.
    recording->Note(self, self.release_, access);
  }
}

std::shared_ptr<Allocation> WrapMemory(void* data, size_t size, MemorySpace space,
                                       const Stream& producer, std::function<void()> deleter) {
  LODEN_REQUIRE(data != nullptr || size == 0, kInvalidArgument, "a null pointer to ", size,
                " bytes");
  if (space.place().is_cpu() && producer.is_host()) ObserveHostAccess({data, size, Access::kRead});
  // A graph must see its first use of the memory.
  const StreamId writer = internal::Recording::Of(producer.id()) ? StreamId::kHost : producer.id();
  return MakeOwning(data, size, space, writer, Foreign{std::move(deleter)});
}

std::shared_ptr<Allocation> Rewrap(std::shared_ptr<Allocation> inner, size_t offset, size_t size,
                                   std::function<void(std::shared_ptr<Allocation>)> on_release) {
  Allocation& whole = *inner;
  auto outer =
      MakeOwning(static_cast<std::byte*>(whole.UnorderedData()) + offset, size, whole.space(),
                 StreamId::kHost, Wrapped{std::move(inner), std::move(on_release)});
  const StreamId user = whole.log().SoleUser().value_or(StreamId::kHost);
  if (const auto* recording = internal::Recording::Of(user)) outer->Write(recording->stream());
  outer->log().swap(whole.log());
  return outer;
}

void AfterLastUse(Allocation& allocation, std::function<void()> task) noexcept {
  try {
    RunAfter(allocation.log().Pending(), std::move(task));
  } catch (const Error& error) {
    VLOG(1) << "abandoning " << allocation.size() << " bytes: " << error.what();
  }
}

}  // namespace loden
