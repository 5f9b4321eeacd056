#pragma once

#include <sys/stat.h>

#include <optional>
#include <string>

#include "loden/framework/io/files.h"
#include "loden/framework/io/internal/descriptor.h"
#include "loden/framework/io/internal/sink.h"

namespace loden::io {

// A file that takes its path only when it is finished. Until then it has no name, so a kill leaves
// nothing behind. Where the file system cannot do that, or `try_nameless` is false, it has a hidden
// one in the same folder. A pipe or a device is simply written to.
class AtomicFile final : public Sink {
 public:
  AtomicFile(const std::string& path, DiskSync sync, bool try_nameless = true);
  ~AtomicFile() override;

  bool can_overwrite() const override { return !in_place_; }
  void Reserve(uint64_t bytes) override;

 private:
  void DoWrite(std::span<const std::byte> bytes) override { file_.Write(bytes); }
  void DoOverwrite(uint64_t offset, std::span<const std::byte> bytes) override {
    file_.Write(bytes, static_cast<off_t>(offset));
  }
  void DoFinish() override;

  void Create(bool try_nameless);
  void InheritPermissions() const;
  bool LinkAs(const std::string& path) const;

  std::string path_;  // With links followed.
  std::string folder_;
  std::string hidden_path_;
  std::optional<struct stat> old_;
  Descriptor file_;
  bool sync_ = false;
  bool in_place_ = false;
};

}  // namespace loden::io
