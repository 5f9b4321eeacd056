#include "loden/framework/io/internal/npy.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>

#include "loden/core/arithmetic.h"
#include "loden/framework/io/internal/catalog.h"
#include "loden/framework/io/internal/contents.h"
#include "loden/framework/io/internal/errors.h"
#include "loden/framework/io/internal/pieces.h"

namespace loden::io {
namespace {

constexpr uint32_t kMaxHeaderBytes = 1 << 20;
constexpr size_t kVersionEnd = kNpyMagic.size() + 2;

// Without the byte order.
constexpr std::pair<DataType, std::string_view> kCodes[] = {
    {DataType::kBool, "b1"},      {DataType::kInt8, "i1"},        {DataType::kInt16, "i2"},
    {DataType::kInt32, "i4"},     {DataType::kInt64, "i8"},       {DataType::kUInt8, "u1"},
    {DataType::kUInt16, "u2"},    {DataType::kUInt32, "u4"},      {DataType::kUInt64, "u8"},
    {DataType::kFloat16, "f2"},   {DataType::kFloat32, "f4"},     {DataType::kFloat64, "f8"},
    {DataType::kComplex64, "c8"}, {DataType::kComplex128, "c16"}, {DataType::kBool, "?"},
};

// The few Python literals that a header is made of.
class Literals {
 public:
  explicit Literals(std::string_view text) : rest_(text) {}

  bool Accept(std::string_view token) {
    SkipSpace();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }
  void Expect(std::string_view token) {
    if (!Accept(token)) Fail(StrCat('\'', token, '\''));
  }
  void ExpectEnd() {
    SkipSpace();
    if (!rest_.empty()) Fail("its end");
  }

  // Whether another item of a list follows. A comma may come before `close` too.
  bool Continues(std::string_view close) {
    if (Accept(",")) return !Accept(close);
    Expect(close);
    return false;
  }

  std::string_view String() {
    Accept("u");  // Python 2.
    const bool quoted = rest_.starts_with('\'') || rest_.starts_with('"');
    const size_t end = quoted ? rest_.find(rest_[0], 1) : std::string_view::npos;
    if (end == std::string_view::npos) Fail("a string");
    return std::exchange(rest_, rest_.substr(end + 1)).substr(1, end - 1);
  }

  bool Boolean() {
    if (Accept("True")) return true;
    Expect("False");
    return false;
  }

  int64_t Integer() {
    SkipSpace();
    int64_t value = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (error != std::errc()) Fail("a 64-bit integer");
    rest_.remove_prefix(end - rest_.data());
    Accept("L");  // Python 2.
    return value;
  }

 private:
  void SkipSpace() {
    while (!rest_.empty() && (rest_[0] == ' ' || (rest_[0] >= '\t' && rest_[0] <= '\r'))) {
      rest_.remove_prefix(1);
    }
  }
  [[noreturn]] void Fail(std::string_view expected) const {
    Throw(ErrorCode::kInvalidArgument, "the .npy header has ", Quoted(rest_.substr(0, 20)),
          " where it needs ", expected);
  }

  std::string_view rest_;
};

std::string_view KindOfCode(std::string_view code) {
  if (code.starts_with('O')) return "object ";
  if (code.starts_with('U') || code.starts_with('S')) return "string ";
  if (code.starts_with('M') || code.starts_with('m')) return "time ";
  return code.starts_with('V') ? "opaque " : "";
}

void SetDataType(std::string_view description, NpyHeader& header) {
  const bool has_order = description.find_first_of("<>|=") == 0;
  const std::string_view code = description.substr(has_order ? 1 : 0);
  const auto* known = std::ranges::find(kCodes, code, [](const auto& row) { return row.second; });
  if (known == std::end(kCodes)) {
    header.info.unsupported =
        StrCat("the ", KindOfCode(code), "dtype ", Quoted(description), " is not supported");
    return;
  }
  header.info.dtype = known->first;
  header.big_endian = description.starts_with('>') && SizeOf(known->first) > 1;
}

void SetShape(Literals& literals, TensorInfo& info) {
  Dims extents;
  literals.Expect("(");
  int rank = 0;
  for (bool more = !literals.Accept(")"); more; more = literals.Continues(")")) {
    const int64_t extent = literals.Integer();
    if (++rank <= kMaxRank) extents.push_back(extent);
  }
  if (rank > kMaxRank) info.unsupported = RankTooHigh(rank);
  info.shape = extents;
}

NpyHeader ParseDictionary(std::string_view text) {
  NpyHeader header;
  Literals literals(text);
  std::array<int, 3> seen = {};
  literals.Expect("{");
  for (bool more = !literals.Accept("}"); more; more = literals.Continues("}")) {
    const std::string_view key = literals.String();
    literals.Expect(":");
    if (key == "descr") {
      ++seen[0];
      if (literals.Accept("[") || literals.Accept("(")) {
        header.info.unsupported = "a structured dtype is not supported";
        return header;
      }
      SetDataType(literals.String(), header);
    } else if (key == "fortran_order") {
      ++seen[1];
      header.column_major = literals.Boolean();
    } else {
      LODEN_REQUIRE(key == "shape", kInvalidArgument, "the .npy header has the unknown key ",
                    Quoted(key));
      ++seen[2];
      SetShape(literals, header.info);
    }
  }
  literals.ExpectEnd();
  LODEN_REQUIRE(seen == (std::array{1, 1, 1}), kInvalidArgument,
                "the .npy header must have 'descr', 'fortran_order' and 'shape' once each");
  return header;
}

}  // namespace

std::string_view NpyDataType(DataType dtype) {
  const auto* known = std::ranges::find(kCodes, dtype, [](const auto& row) { return row.first; });
  return known == std::end(kCodes) ? "" : known->second;
}

NpyHeader ReadNpyHeader(uint64_t available, FunctionRef<void(std::span<std::byte>)> read) {
  std::string text;
  uint64_t bytes = 0;
  const auto next = [&](uint64_t count) {
    LODEN_REQUIRE(count <= available - bytes, kInvalidArgument,
                  "the file is cut off: the .npy header needs ", bytes + count, " bytes and has ",
                  available);
    text.resize(count);
    read(std::as_writable_bytes(std::span(text)));
    bytes += count;
  };
  next(kVersionEnd);
  LODEN_REQUIRE(text.starts_with(kNpyMagic), kInvalidArgument, "it lacks the .npy signature");
  const int major = static_cast<uint8_t>(text[kVersionEnd - 2]);
  const int minor = static_cast<uint8_t>(text[kVersionEnd - 1]);
  LODEN_REQUIRE(major >= 1 && major <= 3 && minor == 0, kInvalidArgument, ".npy version ", major,
                '.', minor, " is not supported");
  next(major == 1 ? 2 : 4);
  uint32_t length = 0;
  std::memcpy(&length, text.data(), text.size());
  LODEN_REQUIRE(length <= kMaxHeaderBytes, kOutOfRange, "the .npy header has ", length,
                " bytes, above the limit of ", kMaxHeaderBytes);
  next(length);
  NpyHeader header = ParseDictionary(text);
  header.bytes = bytes;
  return header;
}

// Version 1 has room for any shape of ours.
std::string MakeNpyHeader(const TensorInfo& info) {
  constexpr size_t kAlignment = 64;
  std::string header;
  header.reserve(2 * kAlignment);
  header.append(kNpyMagic).append({'\1', '\0', '\0', '\0'});
  const size_t start = header.size();
  header.append(SizeOf(info.dtype) == 1 ? "{'descr': '|" : "{'descr': '<");
  header.append(NpyDataType(info.dtype)).append("', 'fortran_order': False, 'shape': (");
  for (int axis = 0; axis < info.shape.rank(); ++axis) {
    header.append(axis == 0 ? "" : ", ").append(std::to_string(info.shape[axis]));
  }
  header.append(info.shape.rank() == 1 ? ",), }" : "), }");
  header.resize(RoundUp(header.size() + 1, kAlignment), ' ');
  header.back() = '\n';
  const auto length = static_cast<uint16_t>(header.size() - start);
  std::memcpy(&header[kVersionEnd], &length, sizeof(length));
  return header;
}

// Several calls of numpy.save on one open file leave arrays end to end.
Catalog ParseNpy(const Source& source) {
  Catalog catalog;
  for (Cursor cursor(source); cursor.remaining() > 0;) {
    const std::string name = std::to_string(catalog.tensors.size());
    AboutTensor(name, [&] {
      NpyHeader header = ReadNpyHeader(
          cursor.remaining(), [&](std::span<std::byte> to) { cursor.Read(to, "a header"); });
      LODEN_REQUIRE(header.info.unsupported.empty(), kInvalidArgument, header.info.unsupported);
      const uint64_t offset = cursor.position();
      cursor.Skip(ByteCount(header.info.shape, header.info.dtype), "the array");
      header.info.name = name;
      catalog.Add(std::move(header.info), {.source = &source,
                                           .offset = offset,
                                           .big_endian = header.big_endian,
                                           .column_major = header.column_major});
    });
  }
  return catalog;
}

void WriteNpy(Contents& contents, Sink& sink) {
  for (size_t index = 0; index < contents.tensors().size(); ++index) {
    sink.WriteText(MakeNpyHeader(contents.tensors()[index].info));
    contents.Emit(index, sink);
  }
}

}  // namespace loden::io
