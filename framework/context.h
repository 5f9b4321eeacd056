#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "loden/core/place.h"
#include "loden/core/stream.h"
#include "loden/core/thread_pool.h"
#include "loden/memory/allocator.h"
#include "loden/memory/mixed_vector.h"

namespace loden {

// What an embedder can lend. Whatever is left unset is the place's default.
struct ContextOptions {
  std::optional<Stream> stream = {};
  std::shared_ptr<Allocator> allocator = {};
  std::shared_ptr<ThreadPool> thread_pool = {};
};

// Where work runs: a place, with the stream that it is queued on, the allocator that its results
// come from, and the threads for CPU kernels. Every operator takes one; there is no current
// Context. Immutable, cheap to copy and thread-safe. Tensors may outlive it and move freely between
// Contexts.
class Context {
 public:
  // Throws if the stream or the allocator is for another place.
  explicit Context(Place place = {}, ContextOptions options = {});
  // "cpu", "sim:0", "cuda:1".
  explicit Context(std::string_view place) : Context(Place(place)) {}

  Place place() const { return stream_.place(); }
  const Stream& stream() const { return stream_; }
  Allocator& allocator() const { return *allocator_; }
  ThreadPool& thread_pool() const { return *thread_pool_; }

  // The same, with a queue of its own.
  Context WithNewStream() const;
  // For work at another place, on a new stream there. It keeps these threads.
  Context At(Place place) const;

  // Blocks until all its work is done, and throws that work's failure if it has one.
  void Synchronize() const { stream_.Synchronize(); }

  operator Target() const { return {stream_, *allocator_}; }  // NOLINT(google-explicit-constructor)

 private:
  Stream stream_;
  std::shared_ptr<Allocator> allocator_;
  std::shared_ptr<ThreadPool> thread_pool_;
};

}  // namespace loden
