#include "loden/tests/framework/io/support.h"

#include <fstream>
#include <sstream>

#include "loden/framework/io/internal/zip.h"

namespace loden::test {

Folder::Folder() {
  std::string pattern = testing::TempDir() + "files-XXXXXX";
  EXPECT_NE(mkdtemp(pattern.data()), nullptr);
  path_ = pattern;
}

std::string Folder::Put(const std::string& name, std::string_view bytes) const {
  std::filesystem::remove(path_ / name);
  WriteFile(*this / name, bytes);
  return *this / name;
}

std::set<std::string> Folder::Names() const {
  std::set<std::string> names;
  for (const auto& file : std::filesystem::directory_iterator(path_)) {
    names.insert(file.path().filename());
  }
  return names;
}

std::string BytesOf(const std::string& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return std::move(bytes).str();
}

std::vector<std::string> Fingerprints(const std::vector<NamedTensor>& tensors) {
  std::vector<std::string> prints;
  prints.reserve(tensors.size());
  for (const NamedTensor& named : tensors) prints.push_back(Fingerprint(named.tensor));
  return prints;
}

std::vector<std::string> NamesOf(const std::vector<NamedTensor>& tensors) {
  std::vector<std::string> names;
  names.reserve(tensors.size());
  for (const NamedTensor& named : tensors) names.push_back(named.name);
  return names;
}

std::string ZipFile(const std::vector<Member>& members) {
  const auto u16 = [](size_t value) { return Raw<uint16_t>({static_cast<uint16_t>(value)}); };
  const auto u32 = [](size_t value) { return Raw<uint32_t>({static_cast<uint32_t>(value)}); };
  std::string body;
  std::string directory;
  for (const Member& member : members) {
    const std::string fields = StrCat(
        u16(20), u16(0), u16(member.method), u32(0),
        u32(io::Crc32(std::as_bytes(std::span(member.stored)))), u32(member.stored.size()),
        u32(member.expanded_bytes.value_or(member.stored.size())), u16(member.name.size()), u16(0));
    directory +=
        StrCat("PK\1\2", u16(20), fields, std::string(10, '\0'), u32(body.size()), member.name);
    body += StrCat("PK\3\4", fields, member.name, member.stored);
  }
  return StrCat(body, directory, "PK\5\6", u32(0), u16(members.size()), u16(members.size()),
                u32(directory.size()), u32(body.size()), u16(0));
}

}  // namespace loden::test
