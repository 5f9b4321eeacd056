#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>
#include <thread>

#include "loden/framework/io/internal/atomic_file.h"
#include "loden/tests/framework/io/support.h"

namespace loden::test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;

class AtomicSave : public testing::Test {
 protected:
  void Save(const std::string& path, SaveOptions options = {}) const {
    options.format = options.format.value_or(FileFormat::kSafetensors);
    SaveTensors(Context(), path, tensors_, options);
  }
  void ExpectOnlyTheOldFile() const {
    EXPECT_EQ(BytesOf(path_), "old");
    EXPECT_THAT(folder_.Names(), ElementsAre("file"));
  }

  const Folder folder_;
  const std::string path_ = folder_.Put("file", "old");
  const std::vector<NamedTensor> tensors_ = {{"a", RandomBits({300'000}, DataType::kInt8)},
                                             {"b", RandomBits({300'000}, DataType::kInt8)}};
};

TEST_F(AtomicSave, ARedirectedDescriptorIsWrittenWhereItStands) {
  const int appending = open(path_.c_str(), O_WRONLY | O_APPEND);
  Save(StrCat("/dev/fd/", appending));
  close(appending);
  Save(folder_ / "alone");
  EXPECT_TRUE(BytesOf(path_) == "old" + BytesOf(folder_ / "alone"));
}

// To a writer, a limit on the size of files is a disk that fills up.
TEST_F(AtomicSave, AFullDiskLeavesTheOldFile) {
  rlimit before;
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &before), 0);
  const rlimit small = {400'000, before.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &small), 0);
  for (const FileFormat format : kWritableFormats) {
    LODEN_EXPECT_ERROR(Save(path_, {.format = format}), kFailedPrecondition,
                       path_ + ": cannot write");
  }
  setrlimit(RLIMIT_FSIZE, &before);
  std::signal(SIGXFSZ, handler);
  ExpectOnlyTheOldFile();
}

TEST_F(AtomicSave, AKillLeavesTheOldFile) {
  GTEST_FLAG_SET(death_test_style, "fast");  // The child must share the folder.
  EXPECT_EXIT(Save(path_, {.progress = [](uint64_t, uint64_t) { std::raise(SIGKILL); }}),
              testing::KilledBySignal(SIGKILL), "");
  EXPECT_EQ(BytesOf(path_), "old");
}

TEST_F(AtomicSave, ProgressCountsAndCanCancel) {
  std::vector<uint64_t> seen;
  const auto cancel_at_the_end = [&](uint64_t done, uint64_t total) {
    seen.push_back(done);
    if (done == total) throw std::runtime_error("cancelled");
  };
  EXPECT_THROW(Save(path_, {.format = FileFormat::kNpz, .progress = cancel_at_the_end}),
               std::runtime_error);
  EXPECT_THAT(seen, ElementsAre(300'000, 600'000));
  ExpectOnlyTheOldFile();
}

TEST_F(AtomicSave, WorksWhereEveryFileNeedsAName) {
  for (const bool finish : {false, true}) {
    ExpectOnlyTheOldFile();
    io::AtomicFile file(path_, DiskSync::kAlways, /*try_nameless=*/false);
    file.WriteText("new");
    EXPECT_EQ(folder_.Names().size(), 2);
    if (finish) file.Finish();
  }
  EXPECT_EQ(BytesOf(path_), "new");
  EXPECT_THAT(folder_.Names(), ElementsAre("file"));
}

TEST_F(AtomicSave, TheLastOfTwoWritersWins) {
  io::AtomicFile slow(folder_ / "new", DiskSync::kNever);
  slow.WriteText("slow");
  Save(folder_ / "new");
  slow.Finish();
  EXPECT_EQ(BytesOf(folder_ / "new"), "slow");
}

TEST_F(AtomicSave, KeepsPermissionsAndHonoursTheUmask) {
  fs::permissions(path_, fs::perms{0640});
  Save(path_);
  EXPECT_EQ(fs::status(path_).permissions(), fs::perms{0640});
  const mode_t before = umask(007);
  Save(folder_ / std::string(255, 'n'));
  umask(before);
  EXPECT_EQ(fs::status(folder_ / std::string(255, 'n')).permissions(), fs::perms{0660});
}

TEST_F(AtomicSave, RefusesAReadOnlyFile) {
  fs::permissions(path_, fs::perms{0444});
  if (access(path_.c_str(), W_OK) == 0) GTEST_SKIP() << "this user may write to any file";
  LODEN_EXPECT_ERROR(Save(path_), kFailedPrecondition, "Permission denied");
  ExpectOnlyTheOldFile();
}

TEST_F(AtomicSave, FollowsLinks) {
  fs::create_directory(folder_ / "links");
  fs::create_symlink("../file", folder_ / "links/first");
  fs::create_symlink(folder_ / "links/first", folder_ / "second");
  fs::create_symlink("../absent", folder_ / "links/dangling");
  fs::create_symlink("loop", folder_ / "loop");
  Save(folder_ / "second");
  Save(folder_ / "links/dangling");
  EXPECT_TRUE(fs::is_symlink(folder_ / "second") && fs::is_symlink(folder_ / "links/first"));
  EXPECT_EQ(BytesOf(path_), Saved(tensors_));
  EXPECT_EQ(BytesOf(folder_ / "absent"), Saved(tensors_));
  LODEN_EXPECT_ERROR(Save(folder_ / "loop"), kFailedPrecondition, "symbolic links");
}

TEST_F(AtomicSave, NamesAPathThatCannotBeWritten) {
  LODEN_EXPECT_ERROR(Save(folder_ / "no/file"), kNotFound, "no/file: cannot make a file");
  LODEN_EXPECT_ERROR(Save(folder_ / "."), kFailedPrecondition, "Is a directory");
  ExpectOnlyTheOldFile();
}

TEST_F(AtomicSave, APipeIsWrittenToAndNotReplaced) {
  const std::string pipe = folder_ / "pipe";
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  const std::jthread writer([&] { Save(pipe, {.format = FileFormat::kNpz}); });
  EXPECT_EQ(Fingerprints(LoadTensors(Context(), pipe)), Fingerprints(tensors_));
  EXPECT_TRUE(fs::is_fifo(pipe));
}

}  // namespace
}  // namespace loden::test
