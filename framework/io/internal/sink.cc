#include "loden/framework/io/internal/sink.h"

#include <algorithm>
#include <ostream>

#include "loden/core/error.h"

namespace loden::io {
namespace {

constexpr size_t kBufferBytes = size_t{256} << 10;
// From here a system call costs less than a copy.
constexpr size_t kDirectBytes = size_t{64} << 10;

// The same error whatever the stream's exception mask is.
template <typename Call>
void CheckStream(const Call& call) {
  bool written = false;
  try {
    written = !call().fail();
  } catch (const std::ios_base::failure&) {
    written = false;
  }
  LODEN_REQUIRE(written, kFailedPrecondition, "cannot write: it has failed");
}

}  // namespace

void Sink::Write(std::span<const std::byte> bytes) {
  if (bytes.size() >= kDirectBytes) {
    Flush();
    DoWrite(bytes);
    flushed_ += bytes.size();
    return;
  }
  // Flushing at round offsets lets the kernel use large pages for its cache.
  const size_t room = kBufferBytes - size() % kBufferBytes;
  if (bytes.size() >= room) {
    buffer_.append_range(bytes.first(room));
    Flush();
    bytes = bytes.subspan(room);
  }
  buffer_.append_range(bytes);
}

void Sink::Overwrite(uint64_t offset, std::span<const std::byte> bytes) {
  const size_t gone = offset < flushed_ ? std::min<uint64_t>(bytes.size(), flushed_ - offset) : 0;
  if (gone > 0) DoOverwrite(offset, bytes.first(gone));
  if (gone == bytes.size()) return;
  std::ranges::copy(bytes.subspan(gone), buffer_.data() + (offset + gone - flushed_));
}

void Sink::Finish() {
  Flush();
  DoFinish();
}

void Sink::Flush() {
  if (buffer_.empty()) return;
  DoWrite(buffer_);
  flushed_ += buffer_.size();
  buffer_.clear();
}

void StreamSink::DoWrite(std::span<const std::byte> bytes) {
  CheckStream([&] -> std::ostream& {
    return stream_.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
  });
}

void StreamSink::DoFinish() {
  CheckStream([&] -> std::ostream& { return stream_.flush(); });
}

}  // namespace loden::io
