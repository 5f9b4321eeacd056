#pragma once

#include <gmock/gmock.h>

#include <filesystem>
#include <set>
#include <streambuf>
#include <string>
#include <utility>
#include <vector>

#include "loden/framework/creation.h"
#include "loden/tests/framework/io/samples.h"
#include "loden/tests/kit/errors.h"

namespace loden::test {

// An empty folder, which goes with all that is in it.
class Folder {
 public:
  Folder();
  ~Folder() { std::filesystem::remove_all(path_); }

  std::string operator/(const std::string& name) const { return path_ / name; }
  // Makes a file, and returns its path.
  std::string Put(const std::string& name, std::string_view bytes) const;
  std::set<std::string> Names() const;

 private:
  std::filesystem::path path_;
};

std::string BytesOf(const std::string& path);

std::vector<std::string> Fingerprints(const std::vector<NamedTensor>& tensors);
std::vector<std::string> NamesOf(const std::vector<NamedTensor>& tensors);

// A stream's buffer that cannot seek, as a pipe's.
class PipeBuffer : public std::streambuf {
 public:
  explicit PipeBuffer(std::string bytes = {}) : bytes_(std::move(bytes)) {
    setg(bytes_.data(), bytes_.data(), bytes_.data() + bytes_.size());
  }
  const std::string& written() const { return written_; }

 private:
  std::streamsize xsputn(const char* text, std::streamsize count) override {
    written_.append(text, count);
    return count;
  }

  std::string bytes_;
  std::string written_;
};

// A zip archive of members as they are given.
struct Member {
  std::string name;
  std::string stored;
  uint16_t method = 0;
  // By default, as if it were stored.
  std::optional<uint32_t> expanded_bytes = {};
};
std::string ZipFile(const std::vector<Member>& members);

}  // namespace loden::test
