#pragma once

// How values are laid out for the peer: 64-bit little-endian integers, and bytes after their count.

#include <bit>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "loden/framework/channel/channel_error.h"

namespace loden::channel {

static_assert(std::endian::native == std::endian::little);

class WireWriter {
 public:
  WireWriter& Integer(int64_t value) { return Append(&value, sizeof(value)); }
  WireWriter& Text(std::string_view text) {
    return Integer(std::ssize(text)).Append(text.data(), text.size());
  }
  WireWriter& Integers(std::span<const int64_t> values) {
    return Integer(std::ssize(values)).Append(values.data(), values.size_bytes());
  }

  std::string& bytes() { return bytes_; }

 private:
  WireWriter& Append(const void* data, size_t size) {
    bytes_.append(static_cast<const char*>(data), size);
    return *this;
  }

  std::string bytes_;
};

// Trusts nothing: it throws on reading past the end, before it allocates.
class WireReader {
 public:
  explicit WireReader(std::string_view bytes) : rest_(bytes) {}

  int64_t Integer() {
    int64_t value = 0;
    std::memcpy(&value, Take(1, sizeof(value)).data(), sizeof(value));
    return value;
  }
  std::string_view Text() { return Take(Integer(), 1); }
  std::vector<int64_t> Integers() {
    const std::string_view bytes = Take(Integer(), sizeof(int64_t));
    std::vector<int64_t> values(bytes.size() / sizeof(int64_t));
    if (!values.empty()) std::memcpy(values.data(), bytes.data(), bytes.size());
    return values;
  }

  bool at_end() const { return rest_.empty(); }

 private:
  std::string_view Take(uint64_t count, size_t item_bytes) {
    if (count > rest_.size() / item_bytes) Fail(Reason::kMalformed, "the peer's data is cut short");
    const std::string_view taken = rest_.substr(0, count * item_bytes);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string_view rest_;
};

}  // namespace loden::channel
