#include "loden/framework/io/internal/atomic_file.h"

#include <fcntl.h>
#include <sys/xattr.h>

#include <atomic>
#include <climits>
#include <cstdio>
#include <filesystem>
#include <tuple>

namespace loden::io {
namespace {

// With its last slash.
std::string FolderOf(const std::string& path) {
  const size_t slash = path.rfind('/');
  return slash == std::string::npos ? "./" : path.substr(0, slash + 1);
}

// Whether it names one of this process's descriptors, as /dev/stdout leads to.
bool IsOwnDescriptor(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::equivalent(FolderOf(path), "/proc/self/fd", ignored);
}

// The file or descriptor that writing to the path would change or make. Loops have been ruled out.
std::string FollowLinks(std::string path) {
  constexpr int kMostLinks = 40;
  char target[PATH_MAX];
  for (int links = 0; links < kMostLinks && !IsOwnDescriptor(path); ++links) {
    const ssize_t length = readlink(path.c_str(), target, sizeof(target));
    if (length <= 0) break;
    path = (target[0] == '/' ? "" : FolderOf(path)).append(target, length);
  }
  return path;
}

// Tries names until `claim` finds one free, and returns that.
template <typename Claim>
std::string ClaimHiddenPath(const std::string& folder, const Claim& claim) {
  static constinit std::atomic<uint64_t> count = 0;
  while (true) {
    std::string path = StrCat(folder, ".loden-", getpid(), '-', count++, ".tmp");
    if (claim(path)) return path;
    if (errno != EEXIST) ThrowSystemError("make a file in its folder");
  }
}

bool CanLinkDescriptors() {
  static const bool can = access("/proc/self/fd", X_OK) == 0;
  return can;
}

}  // namespace

AtomicFile::AtomicFile(const std::string& path, DiskSync sync, bool try_nameless) : path_(path) {
  struct stat status;
  bool exists = lstat(path.c_str(), &status) == 0;
  const bool is_link = exists && S_ISLNK(status.st_mode);
  if (is_link) exists = stat(path.c_str(), &status) == 0;
  if (!exists && errno != ENOENT) ThrowSystemError("write");
  if (exists && !S_ISREG(status.st_mode)) {
    in_place_ = true;
    file_ = Descriptor(open(path.c_str(), O_WRONLY | O_CLOEXEC));
    if (!file_.is_open()) ThrowSystemError("write");
    return;
  }
  if (is_link) path_ = FollowLinks(path);
  if (is_link && exists && IsOwnDescriptor(path_)) {
    // Whoever opened it has chosen where the bytes go, perhaps after others.
    in_place_ = true;
    file_ = Descriptor(fcntl(std::stoi(path_.substr(path_.rfind('/') + 1)), F_DUPFD_CLOEXEC, 0));
    if (!file_.is_open()) ThrowSystemError("write");
    return;
  }
  if (exists) {
    // A rename would replace a file that was made read-only.
    if (faccessat(AT_FDCWD, path_.c_str(), W_OK, AT_EACCESS) != 0) ThrowSystemError("write");
    old_ = status;
  }
  folder_ = FolderOf(path_);
  sync_ = sync == DiskSync::kAlways || (sync == DiskSync::kWhenReplacing && exists);
  Create(try_nameless);
}

AtomicFile::~AtomicFile() {
  if (!hidden_path_.empty()) unlink(hidden_path_.c_str());
}

void AtomicFile::Create(bool try_nameless) {
  const mode_t mode = old_ ? 0600 : 0666;  // The old file may be private.
  if (try_nameless && CanLinkDescriptors()) {
    file_ = Descriptor(open(folder_.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode));
    if (file_.is_open()) return;
  }
  hidden_path_ = ClaimHiddenPath(folder_, [&](const std::string& path) {
    file_ = Descriptor(open(path.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode));
    return file_.is_open();
  });
}

// A full disk then shows at once, and the file system need not find blocks page by page.
void AtomicFile::Reserve(uint64_t bytes) {
  constexpr uint64_t kWorthwhile = uint64_t{1} << 20;
  if (in_place_ || bytes < kWorthwhile) return;
  if (fallocate(file_.get(), 0, 0, static_cast<off_t>(bytes)) == 0) return;
  if (errno == ENOSPC || errno == EDQUOT || errno == EFBIG) ThrowSystemError("write");
}

// As far as this user and this file system allow.
void AtomicFile::InheritPermissions() const {
  if (fchown(file_.get(), old_->st_uid, old_->st_gid) != 0) {
    std::ignore = fchown(file_.get(), static_cast<uid_t>(-1), old_->st_gid);
  }
  fchmod(file_.get(), old_->st_mode & 0777);
  constexpr char kAccessList[] = "system.posix_acl_access";
  char list[4096];
  const ssize_t length = getxattr(path_.c_str(), kAccessList, list, sizeof(list));
  if (length > 0) {
    fsetxattr(file_.get(), kAccessList, list, length, 0);
  } else {
    fremovexattr(file_.get(), kAccessList);  // The folder's default.
  }
}

bool AtomicFile::LinkAs(const std::string& path) const {
  // The first way is faster, but older kernels keep it for root.
  if (linkat(file_.get(), "", AT_FDCWD, path.c_str(), AT_EMPTY_PATH) == 0) return true;
  const std::string self = "/proc/self/fd/" + std::to_string(file_.get());
  return linkat(AT_FDCWD, self.c_str(), AT_FDCWD, path.c_str(), AT_SYMLINK_FOLLOW) == 0;
}

void AtomicFile::DoFinish() {
  if (in_place_) return file_.Close();
  if (old_) InheritPermissions();
  if (sync_ && fsync(file_.get()) != 0) ThrowSystemError("write");
  // A link cannot replace a file, so that takes a hidden name and a rename.
  if (hidden_path_.empty() && (old_ || !LinkAs(path_))) {
    hidden_path_ = ClaimHiddenPath(folder_, [&](const std::string& path) { return LinkAs(path); });
  }
  file_.Close();
  if (!hidden_path_.empty() && rename(hidden_path_.c_str(), path_.c_str()) != 0) {
    ThrowSystemError("move the new file into place");
  }
  hidden_path_.clear();
  if (!sync_) return;
  // The file is whole either way, and not every folder can be opened or synced.
  const Descriptor folder(open(folder_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (folder.is_open()) fsync(folder.get());
}

}  // namespace loden::io
