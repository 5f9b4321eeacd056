#include "loden/framework/io/internal/source.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <istream>
#include <mutex>
#include <vector>

#include "loden/core/function_ref.h"
#include "loden/framework/io/internal/descriptor.h"

namespace loden::io {
namespace {

constexpr std::string_view kShrank = "the file was cut off while it was being read";

class FileSource final : public Source {
 public:
  FileSource(std::string name, Descriptor file, uint64_t bytes, bool map)
      : Source(std::move(name), bytes), file_(std::move(file)) {
    ReadFile(0, std::span(head_).first(std::min<uint64_t>(bytes, head_.size())));
    if (!map || bytes == 0) return;
    void* data = mmap(nullptr, bytes, PROT_READ, MAP_SHARED, file_.get(), 0);
    if (data == MAP_FAILED) ThrowSystemError("map");
    mapping_ = {static_cast<const std::byte*>(data),
                [data, bytes](const std::byte*) { munmap(data, bytes); }};
  }

  std::shared_ptr<const std::byte> mapping() const override { return mapping_; }

 private:
  void DoRead(uint64_t offset, std::span<std::byte> to) const override {
    if (offset + to.size() > head_.size()) return ReadFile(offset, to);
    std::memcpy(to.data(), head_.data() + offset, to.size());
  }

  void ReadFile(uint64_t offset, std::span<std::byte> to) const {
    for (size_t done = 0; done < to.size();) {
      const ssize_t count = pread(file_.get(), to.data() + done, to.size() - done, offset + done);
      LODEN_REQUIRE(count != 0, kInvalidArgument, kShrank);
      if (count < 0 && errno != EINTR) ThrowSystemError("read");
      if (count > 0) done += count;
    }
  }

  Descriptor file_;
  std::shared_ptr<const std::byte> mapping_;
  std::array<std::byte, 4096> head_;  // So that a small file costs one read.
};

class MemorySource final : public Source {
 public:
  MemorySource(std::string name, std::vector<std::byte> bytes)
      : Source(std::move(name), bytes.size()), bytes_(std::move(bytes)) {}

 private:
  void DoRead(uint64_t offset, std::span<std::byte> to) const override {
    std::memcpy(to.data(), bytes_.data() + offset, to.size());
  }

  std::vector<std::byte> bytes_;
};

// It uses the stream's buffer, so that the caller's exception mask does not matter.
size_t ReadSome(std::streambuf& buffer, std::span<std::byte> to) try {
  return buffer.sgetn(reinterpret_cast<char*>(to.data()), std::ssize(to));
} catch (const std::ios_base::failure& failure) {
  Throw(ErrorCode::kFailedPrecondition, "cannot read: ", failure.what());
}

class StreamSource final : public Source {
 public:
  StreamSource(std::streambuf& buffer, std::streamoff start, uint64_t bytes)
      : Source(std::string(kStreamName), bytes), buffer_(buffer), start_(start) {}
  // As if it had been read in order.
  ~StreamSource() override { buffer_.pubseekoff(0, std::ios::end, std::ios::in); }

 private:
  void DoRead(uint64_t offset, std::span<std::byte> to) const override {
    const std::lock_guard lock(mutex_);
    const std::streampos position = start_ + static_cast<std::streamoff>(offset);
    LODEN_REQUIRE(buffer_.pubseekpos(position, std::ios::in) == position, kFailedPrecondition,
                  "cannot seek to byte ", offset);
    LODEN_REQUIRE(ReadSome(buffer_, to) == to.size(), kInvalidArgument, kShrank);
  }

  mutable std::mutex mutex_;
  std::streambuf& buffer_;
  std::streamoff start_;
};

Descriptor NamelessFile() {
  const char* folder = std::getenv("TMPDIR");
  std::string path = StrCat(folder != nullptr && *folder != 0 ? folder : "/tmp", "/loden-XXXXXX");
  Descriptor file(mkostemp(path.data(), O_CLOEXEC));
  if (!file.is_open()) ThrowSystemError("make a temporary file for input that cannot seek");
  unlink(path.c_str());
  return file;
}

// Sizes can be checked only against a length, which such input has only once it has ended.
std::unique_ptr<Source> Drain(std::string name, FunctionRef<size_t(std::span<std::byte>)> read) {
  constexpr size_t kStep = size_t{64} << 10;
  constexpr size_t kMostInMemory = size_t{16} << 20;
  std::vector<std::byte> held;
  Descriptor spill;
  uint64_t total = 0;
  for (size_t count = 1; count > 0; total += count) {
    const size_t before = held.size();
    held.resize(before + kStep);
    count = read(std::span(held).subspan(before));
    held.resize(before + count);
    if (!spill.is_open() && held.size() + kStep <= kMostInMemory) continue;
    if (!spill.is_open()) spill = NamelessFile();
    spill.Write(held);
    held.clear();
  }
  if (!spill.is_open()) return std::make_unique<MemorySource>(std::move(name), std::move(held));
  return std::make_unique<FileSource>(std::move(name), std::move(spill), total, /*map=*/false);
}

}  // namespace

void Source::Require(uint64_t offset, uint64_t bytes, std::string_view what) const {
  LODEN_REQUIRE(offset <= size_ && bytes <= size_ - offset, kInvalidArgument,
                "the file is cut off: it has ", size_, " bytes, but ", what, " takes ", bytes,
                " from byte ", offset);
}

std::unique_ptr<Source> OpenSource(const std::string& path, SourceOptions options) {
  // Opening a pipe waits for a writer, unless told not to.
  Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | (options.allow_pipe ? 0 : O_NONBLOCK)));
  struct stat status;
  if (!file.is_open() || fstat(file.get(), &status) != 0) ThrowSystemError("open");
  if (S_ISREG(status.st_mode)) {
    return std::make_unique<FileSource>(path, std::move(file), status.st_size, options.map);
  }
  LODEN_REQUIRE(S_ISFIFO(status.st_mode) && options.allow_pipe, kInvalidArgument, "it is ",
                S_ISDIR(status.st_mode) ? "a folder, not a file" : "not a regular file");
  return Drain(path, [&](std::span<std::byte> to) -> size_t {
    const ssize_t count = TEMP_FAILURE_RETRY(read(file.get(), to.data(), to.size()));
    if (count < 0) ThrowSystemError("read");
    return count;
  });
}

std::unique_ptr<Source> OpenSource(std::istream& stream) {
  LODEN_REQUIRE(!stream.fail(), kFailedPrecondition, "cannot read: it is in a failed state");
  std::streambuf& buffer = *stream.rdbuf();
  const std::streamoff start = buffer.pubseekoff(0, std::ios::cur, std::ios::in);
  std::streamoff end = -1;
  if (start >= 0) end = buffer.pubseekoff(0, std::ios::end, std::ios::in);
  if (end >= 0) return std::make_unique<StreamSource>(buffer, start, std::max(end - start, 0L));
  return Drain(std::string(kStreamName),
               [&](std::span<std::byte> to) { return ReadSome(buffer, to); });
}

void Cursor::Read(std::span<std::byte> to, std::string_view what) {
  source_.Require(position_, to.size(), what);
  if (to.empty() || to.size() > window_.size()) {
    source_.Read(position_, to);
  } else {
    if (position_ < window_start_ || position_ + to.size() > window_end_) {
      const uint64_t bytes = std::min<uint64_t>(remaining(), window_.size());
      window_end_ = 0;  // In case the read fails.
      source_.Read(position_, std::span(window_).first(bytes));
      window_start_ = position_;
      window_end_ = position_ + bytes;
    }
    std::memcpy(to.data(), window_.data() + (position_ - window_start_), to.size());
  }
  position_ += to.size();
}

}  // namespace loden::io
