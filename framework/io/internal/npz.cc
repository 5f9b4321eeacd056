// NumPy's .npz: a zip archive with an .npy file for each array.

#include <algorithm>

#include "loden/framework/io/internal/contents.h"
#include "loden/framework/io/internal/errors.h"
#include "loden/framework/io/internal/npy.h"
#include "loden/framework/io/internal/pieces.h"
#include "loden/framework/io/internal/zip.h"

namespace loden::io {
namespace {

constexpr std::string_view kExtension = ".npy";
constexpr uint64_t kAlwaysAllowedBytes = uint64_t{1} << 30;
constexpr uint64_t kAllowedRatio = 100;

// What other programs add when they pack a folder of arrays.
bool IsLitter(const ZipEntry& entry) {
  return entry.name.ends_with('/') || entry.name.starts_with("__MACOSX/");
}

NpyHeader ReadHeader(const Source& source, Cursor& cursor, const ZipEntry& entry) {
  if (entry.member.deflated) {
    Inflater inflater(source, entry.member);
    return ReadNpyHeader(entry.expanded_bytes, [&](std::span<std::byte> to) { inflater.Read(to); });
  }
  cursor.Seek(entry.member.offset);
  return ReadNpyHeader(entry.expanded_bytes,
                       [&](std::span<std::byte> to) { cursor.Read(to, "a header"); });
}

void AddArray(const Source& source, Cursor& cursor, ZipEntry& entry, Catalog& catalog) {
  NpyHeader header = ReadHeader(source, cursor, entry);
  TensorInfo& info = header.info;
  if (info.unsupported.empty()) {
    const uint64_t bytes = ByteCount(info.shape, info.dtype);
    const uint64_t held = entry.expanded_bytes - header.bytes;
    LODEN_REQUIRE(bytes == held, kInvalidArgument, held < bytes ? "it is cut off: " : "",
                  info.dtype, info.shape, " takes ", bytes, " bytes, but the member has ", held);
  }
  info.name = entry.name;
  entry.member.header_bytes = header.bytes;
  catalog.Add(std::move(info), {.source = &source,
                                .offset = entry.member.offset + header.bytes,
                                .big_endian = header.big_endian,
                                .column_major = header.column_major,
                                .member = entry.member});
}

void CheckName(const std::string& name) {
  constexpr size_t kLongest = UINT16_MAX - kExtension.size();
  LODEN_REQUIRE(name.size() <= kLongest && IsUtf8(name) && !name.contains('\0') &&
                    !name.contains('\\') && !name.starts_with("__MACOSX/"),
                kInvalidArgument, "an .npz cannot hold the name ", Quoted(name),
                ": it must be UTF-8 of at most ", kLongest,
                " bytes, with no backslash or NUL, and not under __MACOSX/");
}

}  // namespace

Catalog ParseNpz(const Source& source, std::optional<uint64_t> max_expanded_bytes) {
  std::vector<ZipEntry> entries = ListZip(source);
  std::erase_if(entries, IsLitter);
  uint64_t total = 0;
  for (const ZipEntry& entry : entries) total += entry.expanded_bytes;
  const uint64_t limit =
      max_expanded_bytes.value_or(std::max(kAlwaysAllowedBytes, kAllowedRatio * source.size()));
  LODEN_REQUIRE(total <= limit, kOutOfRange, "the archive expands to ", total,
                " bytes, above the limit of ", limit, ", which max_expanded_bytes sets");

  Catalog catalog;
  Cursor cursor(source);
  for (ZipEntry& entry : entries) {
    if (entry.name.ends_with(kExtension)) {
      entry.name.resize(entry.name.size() - kExtension.size());
    } else {
      entry.unsupported = "this member of the archive is not an .npy file";
    }
    if (!entry.unsupported.empty()) {
      catalog.Add({.name = entry.name, .unsupported = entry.unsupported}, {.source = &source});
      continue;
    }
    entry.member.inflate_at_once =
        entry.member.deflated && IsSmallMember(entry.member.stored_bytes, total);
    AboutTensor(entry.name, [&] { AddArray(source, cursor, entry, catalog); });
  }
  return catalog;
}

void WriteNpz(Contents& contents, Sink& sink) {
  using enum ZipWriter::Method;
  const std::span<const Outline> tensors = contents.tensors();
  for (const Outline& tensor : tensors) CheckName(tensor.info.name);
  ZipWriter zip(sink, tensors.size());
  for (size_t index = 0; index < tensors.size(); ++index) {
    const TensorInfo& info = tensors[index].info;
    const std::string header = MakeNpyHeader(info);
    const uint64_t bytes = header.size() + ByteCount(info.shape, info.dtype);
    const ZipWriter::Method method = !contents.options().compress                   ? kStore
                                     : IsSmallMember(bytes, contents.value_bytes()) ? kDeflateAtOnce
                                                                                    : kDeflate;
    zip.Add(info.name + std::string(kExtension), bytes, method, [&](ZipWriter::Take take) {
      take(std::as_bytes(std::span(header)));
      contents.Emit(index, take);
    });
  }
  zip.Finish();
}

}  // namespace loden::io
