#pragma once

#include <memory>
#include <utility>

#include "loden/core/error.h"
#include "loden/memory/allocation.h"
#include "loden/memory/allocator.h"

namespace loden {

// A shared Allocation, as a value that can grow and can be marked read-only. Copies share the
// bytes. The default holds none, and is on the CPU.
class Storage {
 public:
  Storage() = default;
  explicit Storage(std::shared_ptr<Allocation> allocation) : allocation_(std::move(allocation)) {}
  // Uninitialised.
  Storage(size_t bytes, Allocator& allocator, const Stream& stream)
      : allocation_(allocator.Allocate(bytes, kDefaultAlignment, stream)) {}

  const std::shared_ptr<Allocation>& allocation() const { return allocation_; }
  size_t size() const { return allocation_ ? allocation_->size() : 0; }
  Place place() const { return allocation_ ? allocation_->place() : Place(); }
  bool read_only() const { return read_only_; }

  // A copy that refuses Write, as its own copies do.
  Storage ReadOnly() const {
    Storage copy = *this;
    copy.read_only_ = true;
    return copy;
  }

  // As Allocation's.
  const void* Read(const Stream& stream) const {
    return allocation_ ? allocation_->Read(stream) : nullptr;
  }
  void* Write(const Stream& stream) const {
    RequireWritable();
    return allocation_ ? allocation_->Write(stream) : nullptr;
  }
  void RequireWritable() const {
    LODEN_REQUIRE(!read_only_, kFailedPrecondition, "cannot write to read-only memory");
  }

  // Makes room for `bytes`, keeping the contents. If that takes a new block, only this Storage
  // moves to it: its copies keep the old bytes.
  void Grow(size_t bytes, Allocator& allocator, const Stream& stream = {});

 private:
  std::shared_ptr<Allocation> allocation_;
  bool read_only_ = false;
};

}  // namespace loden
