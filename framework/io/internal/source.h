#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace loden::io {

static_assert(std::endian::native == std::endian::little, "numbers are read as they lie");

inline constexpr std::string_view kStreamName = "the stream";

// Bytes of a known length that can be read anywhere. Thread-safe.
class Source {
 public:
  Source(std::string name, uint64_t size) : name_(std::move(name)), size_(size) {}
  virtual ~Source() = default;

  const std::string& name() const { return name_; }
  uint64_t size() const { return size_; }

  // Throws, saying that the file is cut off, unless it has these bytes.
  void Require(uint64_t offset, uint64_t bytes, std::string_view what) const;

  void Read(uint64_t offset, std::span<std::byte> to) const {
    Require(offset, to.size(), "a field");
    if (!to.empty()) DoRead(offset, to);
  }

  // All the bytes, if they were mapped.
  virtual std::shared_ptr<const std::byte> mapping() const { return nullptr; }

 private:
  virtual void DoRead(uint64_t offset, std::span<std::byte> to) const = 0;

  std::string name_;
  uint64_t size_;
};

struct SourceOptions {
  bool map = false;
  bool allow_pipe = true;
};

std::unique_ptr<Source> OpenSource(const std::string& path, SourceOptions options);
std::unique_ptr<Source> OpenSource(std::istream& stream);

// Reads small fields in order, a page at a time.
class Cursor {
 public:
  explicit Cursor(const Source& source, uint64_t position = 0)
      : source_(source), position_(position) {}

  uint64_t position() const { return position_; }
  uint64_t remaining() const { return source_.size() - position_; }
  // To a position inside the source, or its end.
  void Seek(uint64_t position) { position_ = position; }

  void Skip(uint64_t bytes, std::string_view what) {
    source_.Require(position_, bytes, what);
    position_ += bytes;
  }
  void Read(std::span<std::byte> to, std::string_view what);
  template <typename T>
  T Take(std::string_view what) {
    T value;
    Read(std::as_writable_bytes(std::span(&value, 1)), what);
    return value;
  }

 private:
  const Source& source_;
  uint64_t position_;
  uint64_t window_start_ = 0;
  uint64_t window_end_ = 0;
  std::array<std::byte, 4096> window_;
};

}  // namespace loden::io
