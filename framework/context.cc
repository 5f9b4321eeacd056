#include "loden/framework/context.h"

#include <utility>

#include "loden/core/error.h"
#include "loden/memory/default_allocator.h"

namespace loden {

Context::Context(Place place, ContextOptions options)
    : stream_(options.stream ? *std::move(options.stream) : Stream::Default(place)),
      allocator_(std::move(options.allocator)),
      thread_pool_(std::move(options.thread_pool)) {
  if (allocator_ == nullptr) allocator_ = DefaultAllocator(place);
  if (thread_pool_ == nullptr) thread_pool_ = DefaultThreadPool();
  LODEN_REQUIRE(stream_.place() == place, kInvalidArgument, "a Context for ", place,
                " cannot use a stream of ", stream_.place());
  LODEN_REQUIRE(allocator_->place() == place, kInvalidArgument, "a Context for ", place,
                " cannot use an allocator for ", allocator_->place());
}

Context Context::WithNewStream() const {
  return Context(place(), {Stream::Create(place()), allocator_, thread_pool_});
}

Context Context::At(Place place) const {
  if (place == stream_.place()) return *this;
  return Context(place, {.stream = Stream::Create(place), .thread_pool = thread_pool_});
}

}  // namespace loden
