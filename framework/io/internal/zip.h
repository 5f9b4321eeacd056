#pragma once

// Zip archives and deflate, on minizip and libdeflate.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "loden/core/function_ref.h"
#include "loden/framework/io/internal/catalog.h"
#include "loden/framework/io/internal/sink.h"

namespace loden::io {

// zlib's CRC-32, continued from `crc`.
uint32_t Crc32(std::span<const std::byte> bytes, uint32_t crc = 0);
// That of two runs end to end, from each one's own.
uint32_t JoinCrc32(uint32_t first, uint32_t second, uint64_t second_bytes);

struct ZipEntry {
  std::string name;
  ZipMember member;
  uint64_t expanded_bytes = 0;
  std::string unsupported = {};
};

// Every entry's bytes lie inside the file, and could expand to what it claims.
std::vector<ZipEntry> ListZip(const Source& source);

// Expands a member bit by bit.
class Inflater {
 public:
  Inflater(const Source& source, const ZipMember& member);
  ~Inflater();

  // Throws if it has fewer bytes.
  void Read(std::span<std::byte> to);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// Throws unless the member fills `to` exactly.
void InflateAtOnce(const Source& source, const ZipMember& member, std::span<std::byte> to);

class ZipWriter {
 public:
  using Take = FunctionRef<void(std::span<const std::byte>)>;
  enum class Method : uint8_t { kStore, kDeflate, kDeflateAtOnce };

  ZipWriter(Sink& sink, size_t members);
  ~ZipWriter();

  // `produce` gives the member's `bytes` bytes to its argument, in any pieces.
  void Add(const std::string& name, uint64_t bytes, Method method, FunctionRef<void(Take)> produce);
  void Finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// Whether a member's compressed bytes are few enough, in an archive of `total` expanded bytes, to
// be held in memory all at once.
inline bool IsSmallMember(uint64_t bytes, uint64_t total) {
  return bytes <= uint64_t{1} << 20 || (bytes <= total / 32 && bytes <= uint64_t{64} << 20);
}

}  // namespace loden::io
