#include "loden/framework/io/internal/zip.h"

// minizip's headers need this order.
// clang-format off
#include <minizip/mz.h>
#include <minizip/mz_strm.h>
#include <minizip/mz_strm_mem.h>
#include <minizip/mz_strm_zlib.h>
#include <minizip/mz_zip.h>
// clang-format on
#include <libdeflate.h>

#include <algorithm>
#include <exception>

#include "loden/framework/io/internal/errors.h"

namespace loden::io {
namespace {

constexpr int kCompressionLevel = 6;
constexpr uint64_t kDeflateMaxRatio = 1032;
constexpr size_t kLargestCall = size_t{1} << 30;  // minizip counts in 32 bits.
constexpr std::string_view kBadDeflate = "its compressed data is damaged, or of another length";

template <typename T>
T* NotNull(T* made) {
  if (made == nullptr) throw OutOfMemory("no memory for a zip archive");
  return made;
}

template <void (*Delete)(void**)>
struct Deleter {
  void operator()(void* handle) const { Delete(&handle); }
};
template <void (*Delete)(void**)>
using Handle = std::unique_ptr<void, Deleter<Delete>>;

// A stream of minizip's. Exceptions must not pass through C, so it keeps them for Rethrow.
class Bridge {
 public:
  Bridge() = default;
  Bridge(const Bridge&) = delete;
  Bridge& operator=(const Bridge&) = delete;
  virtual ~Bridge() = default;

  void* stream() { return &header_; }
  void Rethrow() const {
    if (failure_) std::rethrow_exception(failure_);
  }
  // Fails all later calls, such as those that deleting a handle makes.
  void Disconnect() { connected_ = false; }

 protected:
  uint64_t position_ = 0;  // NOLINT(misc-non-private-member-variables-in-classes)

 private:
  struct Header {
    mz_stream base;
    Bridge* self;
  };

  virtual uint64_t size() const = 0;
  virtual bool can_seek() const { return true; }
  virtual int32_t Read(std::span<std::byte> /*to*/) { return MZ_READ_ERROR; }
  virtual int32_t Write(std::span<const std::byte> /*bytes*/) { return MZ_WRITE_ERROR; }

  static Bridge& Of(void* stream) { return *static_cast<Header*>(stream)->self; }

  template <typename Call>
  int32_t Transfer(int32_t bytes, const Call& call) noexcept {
    if (failure_ || !connected_ || bytes < 0) return MZ_STREAM_ERROR;
    try {
      const int32_t count = call(static_cast<size_t>(bytes));
      position_ += std::max(count, 0);
      return count;
    } catch (...) {
      failure_ = std::current_exception();
      return MZ_STREAM_ERROR;
    }
  }

  int32_t Seek(int64_t offset, int32_t origin) {
    const uint64_t from = origin == MZ_SEEK_SET ? 0 : origin == MZ_SEEK_CUR ? position_ : size();
    const uint64_t target = from + static_cast<uint64_t>(offset);
    if (target > size() || (target != position_ && !can_seek())) return MZ_SEEK_ERROR;
    position_ = target;
    return MZ_OK;
  }

  static mz_stream_vtbl* Table() {
    static mz_stream_vtbl table = [] {
      mz_stream_vtbl made = {};
      made.is_open = [](void*) { return MZ_OK; };
      made.read = [](void* stream, void* to, int32_t bytes) {
        return Of(stream).Transfer(bytes, [&](size_t count) {
          return Of(stream).Read({static_cast<std::byte*>(to), count});
        });
      };
      made.write = [](void* stream, const void* from, int32_t bytes) {
        return Of(stream).Transfer(bytes, [&](size_t count) {
          return Of(stream).Write({static_cast<const std::byte*>(from), count});
        });
      };
      made.tell = [](void* stream) { return static_cast<int64_t>(Of(stream).position_); };
      made.seek = [](void* stream, int64_t offset, int32_t origin) {
        return Of(stream).Seek(offset, origin);
      };
      return made;
    }();
    return &table;
  }

  Header header_ = {{Table(), nullptr}, this};
  std::exception_ptr failure_;
  bool connected_ = true;
};

// A range of a source.
class ReadBridge final : public Bridge {
 public:
  ReadBridge(const Source& source, uint64_t start, uint64_t bytes)
      : cursor_(source), start_(start), bytes_(bytes) {}

 private:
  uint64_t size() const override { return bytes_; }
  int32_t Read(std::span<std::byte> to) override {
    to = to.first(std::min<uint64_t>(to.size(), bytes_ - position_));
    cursor_.Seek(start_ + position_);
    cursor_.Read(to, "the archive");
    return static_cast<int32_t>(to.size());
  }

  Cursor cursor_;
  uint64_t start_;
  uint64_t bytes_;
};

class WriteBridge final : public Bridge {
 public:
  explicit WriteBridge(Sink& sink) : sink_(sink) {}

  bool can_seek() const override { return sink_.can_overwrite(); }

 private:
  uint64_t size() const override { return sink_.size(); }
  int32_t Write(std::span<const std::byte> bytes) override {
    const size_t old = std::min<uint64_t>(bytes.size(), size() - position_);
    if (old > 0) sink_.Overwrite(position_, bytes.first(old));
    sink_.Write(bytes.subspan(old));
    return static_cast<int32_t>(bytes.size());
  }

  Sink& sink_;
};

// An open archive, which frees all that minizip holds for it however it ends.
class Archive {
 public:
  explicit Archive(Bridge& bridge) : bridge_(bridge), handle_(NotNull(mz_zip_create())) {}
  ~Archive() {
    bridge_.Disconnect();
    mz_zip_close(get());
  }

  void* get() const { return handle_.get(); }

  // A negative status is a failure.
  int32_t Check(int32_t status, std::string_view problem) const {
    bridge_.Rethrow();
    LODEN_REQUIRE(status >= 0, kInvalidArgument, problem, " (minizip's error ", status, ")");
    return status;
  }

 private:
  Bridge& bridge_;
  Handle<mz_zip_delete> handle_;
};

// The bytes start after a second header, whose length the directory does not give.
uint64_t FindData(Cursor& cursor, const Source& source, const mz_zip_file& info,
                  const std::string& name) {
  constexpr uint32_t kSignature = 0x04034b50;
  constexpr uint64_t kFieldsBeforeLengths = 22;
  source.Require(info.disk_offset, 0, "its header");
  cursor.Seek(info.disk_offset);
  const auto signature = cursor.Take<uint32_t>("its header");
  cursor.Skip(kFieldsBeforeLengths, "its header");
  std::string own_name(cursor.Take<uint16_t>("its header"), '\0');
  const auto extra_bytes = cursor.Take<uint16_t>("its header");
  cursor.Read(std::as_writable_bytes(std::span(own_name)), "its name");
  LODEN_REQUIRE(signature == kSignature && own_name == name, kInvalidArgument,
                "its header is not where the archive's directory says");
  cursor.Skip(extra_bytes, "its header");
  return cursor.position();
}

void Describe(Cursor& cursor, const Source& source, const mz_zip_file& info, ZipEntry& entry) {
  ZipMember& member = entry.member;
  member = {.offset = FindData(cursor, source, info, entry.name),
            .stored_bytes = static_cast<uint64_t>(info.compressed_size),
            .crc = info.crc,
            .deflated = info.compression_method == MZ_COMPRESS_METHOD_DEFLATE};
  source.Require(member.offset, member.stored_bytes, "its data");
  if ((info.flag & MZ_ZIP_FLAG_ENCRYPTED) != 0) {
    entry.unsupported = "it is encrypted";
  } else if (!member.deflated && info.compression_method != MZ_COMPRESS_METHOD_STORE) {
    entry.unsupported =
        StrCat("zip's compression method ", info.compression_method, " (",
               mz_zip_get_compression_method_string(info.compression_method), ") is not supported");
  } else {
    entry.expanded_bytes = static_cast<uint64_t>(info.uncompressed_size);
    LODEN_REQUIRE(member.deflated ? entry.expanded_bytes / kDeflateMaxRatio <= member.stored_bytes
                                  : entry.expanded_bytes == member.stored_bytes,
                  kInvalidArgument, "its ", member.stored_bytes, " bytes cannot expand to ",
                  entry.expanded_bytes);
  }
}

// Of two polynomials, modulo the CRC's. The highest bit is the constant term.
uint32_t Multiply(uint32_t a, uint32_t b) {
  constexpr uint32_t kModulus = 0xedb88320;
  uint32_t product = 0;
  for (; a != 0; a <<= 1, b = (b >> 1) ^ ((b & 1) != 0 ? kModulus : 0)) {
    if ((a >> 31) != 0) product ^= b;
  }
  return product;
}

}  // namespace

uint32_t Crc32(std::span<const std::byte> bytes, uint32_t crc) {
  return bytes.empty() ? crc : libdeflate_crc32(crc, bytes.data(), bytes.size());
}

// Each byte that follows multiplies the first CRC by x^8.
uint32_t JoinCrc32(uint32_t first, uint32_t second, uint64_t second_bytes) {
  for (uint32_t power = uint32_t{1} << (31 - 8); second_bytes != 0; second_bytes >>= 1) {
    if ((second_bytes & 1) != 0) first = Multiply(first, power);
    power = Multiply(power, power);
  }
  return first ^ second;
}

std::vector<ZipEntry> ListZip(const Source& source) {
  constexpr std::string_view kNoDirectory =
      "the file is cut off, or the zip directory at its end is damaged";
  ReadBridge bridge(source, 0, source.size());
  const Archive archive(bridge);
  archive.Check(mz_zip_open(archive.get(), bridge.stream(), MZ_OPEN_MODE_READ), kNoDirectory);
  uint64_t count = 0;
  archive.Check(mz_zip_get_number_entry(archive.get(), &count), kNoDirectory);

  std::vector<ZipEntry> entries;
  Cursor cursor(source);
  uint64_t used = 0;
  for (int32_t status = mz_zip_goto_first_entry(archive.get()); status != MZ_END_OF_LIST;
       status = mz_zip_goto_next_entry(archive.get())) {
    mz_zip_file* info = nullptr;
    archive.Check(status, kNoDirectory);
    archive.Check(mz_zip_entry_get_info(archive.get(), &info), kNoDirectory);
    ZipEntry& entry = entries.emplace_back(info->filename);
    AboutTensor(entry.name, [&] { Describe(cursor, source, *info, entry); });
    // Members that share their bytes would make a small file expand without limit.
    used += entry.member.offset - info->disk_offset + entry.member.stored_bytes;
    LODEN_REQUIRE(used <= source.size(), kInvalidArgument, "the archive's members overlap");
  }
  // Without zip64, some programs let the count wrap.
  LODEN_REQUIRE(count == entries.size() || count == entries.size() % 0x10000, kInvalidArgument,
                "the zip directory lists ", entries.size(), " of its ", count, " members");
  return entries;
}

struct Inflater::State {
  ReadBridge bridge;
  Handle<mz_stream_zlib_delete> zlib;
};

Inflater::Inflater(const Source& source, const ZipMember& member)
    : state_(new State{{source, member.offset, member.stored_bytes},
                       Handle<mz_stream_zlib_delete>(NotNull(mz_stream_zlib_create()))}) {
  mz_stream_set_base(state_->zlib.get(), state_->bridge.stream());
  if (mz_stream_zlib_open(state_->zlib.get(), nullptr, MZ_OPEN_MODE_READ) != MZ_OK) {
    throw OutOfMemory("no memory for zlib");
  }
}

Inflater::~Inflater() { mz_stream_zlib_close(state_->zlib.get()); }

void Inflater::Read(std::span<std::byte> to) {
  while (!to.empty()) {
    const auto wanted = static_cast<int32_t>(std::min(to.size(), kLargestCall));
    const int32_t count = mz_stream_zlib_read(state_->zlib.get(), to.data(), wanted);
    state_->bridge.Rethrow();
    LODEN_REQUIRE(count > 0, kInvalidArgument, kBadDeflate);
    to = to.subspan(count);
  }
}

void InflateAtOnce(const Source& source, const ZipMember& member, std::span<std::byte> to) {
  const auto stored = std::make_unique_for_overwrite<std::byte[]>(member.stored_bytes);
  source.Read(member.offset, {stored.get(), member.stored_bytes});
  const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)> inflater(
      NotNull(libdeflate_alloc_decompressor()), libdeflate_free_decompressor);
  const libdeflate_result result = libdeflate_deflate_decompress(
      inflater.get(), stored.get(), member.stored_bytes, to.data(), to.size(), nullptr);
  LODEN_REQUIRE(result == LIBDEFLATE_SUCCESS, kInvalidArgument, kBadDeflate);
}

struct ZipWriter::State {
  explicit State(Sink& sink) : bridge(sink), archive(bridge) {}

  void Check(int32_t status) const { archive.Check(status, "cannot write the zip archive"); }

  // Past minizip, which would take a slow CRC of its own even in raw mode.
  void WriteRaw(std::span<const std::byte> bytes) {
    Check(mz_stream_write(bridge.stream(), bytes.data(), static_cast<int32_t>(bytes.size())));
  }

  void WriteDeflated(std::span<const std::byte> bytes) {
    if (deflater == nullptr)
      deflater.reset(NotNull(libdeflate_alloc_compressor(kCompressionLevel)));
    const size_t room = libdeflate_deflate_compress_bound(deflater.get(), bytes.size());
    const auto out = std::make_unique_for_overwrite<std::byte[]>(room);
    WriteRaw({out.get(), libdeflate_deflate_compress(deflater.get(), bytes.data(), bytes.size(),
                                                     out.get(), room)});
  }

  WriteBridge bridge;
  Archive archive;
  std::unique_ptr<libdeflate_compressor, decltype(&libdeflate_free_compressor)> deflater{
      nullptr, libdeflate_free_compressor};
};

ZipWriter::ZipWriter(Sink& sink, size_t members) : state_(std::make_unique<State>(sink)) {
  void* zip = state_->archive.get();
  mz_zip_set_data_descriptor(zip, 0);
  state_->Check(
      mz_zip_open(zip, state_->bridge.stream(), MZ_OPEN_MODE_WRITE | MZ_OPEN_MODE_CREATE));
  // By default the directory grows a page at a time, which is quadratic.
  void* directory = nullptr;
  state_->Check(mz_zip_get_cd_mem_stream(zip, &directory));
  mz_stream_mem_set_grow_size(
      directory, static_cast<int32_t>(std::clamp<size_t>(members * 64, 4096, 1 << 28)));
}

ZipWriter::~ZipWriter() = default;

void ZipWriter::Add(const std::string& name, uint64_t bytes, Method method,
                    FunctionRef<void(Take)> produce) {
  constexpr uint16_t kMadeOnUnix = MZ_HOST_SYSTEM_UNIX << 8 | 45;
  constexpr uint32_t kRegularFile = 0100644;
  // With no date, equal tensors give equal files.
  mz_zip_file info = {};
  info.version_madeby = kMadeOnUnix;
  info.external_fa = kRegularFile << 16;
  // Where a header cannot be filled in afterwards, its checksum follows the data.
  info.flag = MZ_ZIP_FLAG_UTF8 | (state_->bridge.can_seek() ? 0 : MZ_ZIP_FLAG_DATA_DESCRIPTOR);
  info.filename = name.c_str();
  info.compression_method =
      method == Method::kStore ? MZ_COMPRESS_METHOD_STORE : MZ_COMPRESS_METHOD_DEFLATE;
  info.uncompressed_size = static_cast<int64_t>(bytes);
  // Deflate can make data a little longer, so this leaves room.
  info.zip64 = bytes >> 31 != 0 ? MZ_ZIP64_FORCE : MZ_ZIP64_AUTO;

  // In raw mode minizip writes only the headers.
  const bool raw = method != Method::kDeflate;
  void* zip = state_->archive.get();
  state_->Check(mz_zip_entry_write_open(
      zip, &info, method == Method::kStore ? 0 : kCompressionLevel, raw ? 1 : 0, nullptr));
  const int64_t data_start = mz_stream_tell(state_->bridge.stream());
  uint32_t crc = 0;
  std::vector<std::byte> whole;
  if (method == Method::kDeflateAtOnce) whole.reserve(bytes);
  produce([&](std::span<const std::byte> piece) {
    if (method == Method::kDeflateAtOnce) return whole.append_range(piece);
    // In steps that stay in the cache between the CRC and the write.
    constexpr size_t kStep = size_t{2} << 20;
    for (size_t start = 0; start < piece.size(); start += kStep) {
      const std::span step = piece.subspan(start, std::min(kStep, piece.size() - start));
      if (raw) {
        crc = Crc32(step, crc);
        state_->WriteRaw(step);
      } else {
        state_->Check(mz_zip_entry_write(zip, step.data(), static_cast<int32_t>(step.size())));
      }
    }
  });
  if (method == Method::kDeflateAtOnce) {
    crc = Crc32(whole);
    state_->WriteDeflated(whole);
  }
  const int64_t stored = mz_stream_tell(state_->bridge.stream()) - data_start;
  state_->Check(raw ? mz_zip_entry_write_close(zip, crc, stored, info.uncompressed_size)
                    : mz_zip_entry_close(zip));
}

void ZipWriter::Finish() { state_->Check(mz_zip_close(state_->archive.get())); }

}  // namespace loden::io
