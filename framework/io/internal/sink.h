#pragma once

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <span>
#include <string_view>
#include <vector>

namespace loden::io {

// Where a file's bytes go. It gathers small writes.
class Sink {
 public:
  virtual ~Sink() = default;

  uint64_t size() const { return flushed_ + buffer_.size(); }

  void Write(std::span<const std::byte> bytes);
  void WriteText(std::string_view text) { Write(std::as_bytes(std::span(text))); }
  template <typename T>
  void WriteNumber(T value) {
    Write(std::as_bytes(std::span(&value, 1)));
  }

  // Changes bytes that were written before.
  virtual bool can_overwrite() const { return false; }
  void Overwrite(uint64_t offset, std::span<const std::byte> bytes);

  // Says that the file will have at least this many bytes.
  virtual void Reserve(uint64_t /*bytes*/) {}

  // Completes the file. Without it, the file is abandoned.
  void Finish();

 private:
  void Flush();

  virtual void DoWrite(std::span<const std::byte> bytes) = 0;
  virtual void DoOverwrite(uint64_t /*offset*/, std::span<const std::byte> /*bytes*/) {}
  virtual void DoFinish() = 0;

  std::vector<std::byte> buffer_;
  uint64_t flushed_ = 0;
};

class StreamSink final : public Sink {
 public:
  explicit StreamSink(std::ostream& stream) : stream_(stream) {}

 private:
  void DoWrite(std::span<const std::byte> bytes) override;
  void DoFinish() override;

  std::ostream& stream_;
};

}  // namespace loden::io
