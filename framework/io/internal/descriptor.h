#pragma once

#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <span>
#include <utility>

#include "loden/framework/io/internal/errors.h"

namespace loden::io {

// Owns a file descriptor. A negative one is none.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (is_open()) close(number_);
  }

  int get() const { return number_; }
  bool is_open() const { return number_ >= 0; }

  // Appends all the bytes, or writes them at an `offset` that is not negative.
  void Write(std::span<const std::byte> bytes, off_t offset = -1) const {
    for (size_t done = 0; done < bytes.size();) {
      const std::span rest = bytes.subspan(done);
      const ssize_t count = offset < 0 ? write(number_, rest.data(), rest.size())
                                       : pwrite(number_, rest.data(), rest.size(), offset + done);
      if (count < 0 && errno != EINTR) ThrowSystemError("write");
      if (count > 0) done += count;
    }
  }

  // A network file system may report a full disk only now.
  void Close() {
    if (close(std::exchange(number_, -1)) != 0 && errno != EINTR) ThrowSystemError("write");
  }

 private:
  int number_;
};

}  // namespace loden::io
