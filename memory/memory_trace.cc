#include "loden/memory/memory_trace.h"

#include <glog/logging.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <fstream>
#include <mutex>
#include <nlohmann/json.hpp>
#include <set>
#include <system_error>

#include "loden/core/error.h"
#include "loden/core/fork.h"
#include "loden/memory/memory_scope.h"

namespace loden {

using Json = nlohmann::json;

class MemoryTrace::File {
 public:
  struct Open {
    std::mutex mutex;
    std::set<File*> files;
    std::atomic<bool> any = false;
  };

  explicit File(const std::string& path) : path_(path), out_(path) {
    ThrowIfBad();
    out_ << R"({"traceEvents": [)";
    auto& open = PerProcess<Open>();
    const std::lock_guard lock(open.mutex);
    open.files.insert(this);
    open.any = true;
  }

  bool inherited() const { return generation_ != ForkGeneration(); }
  uint64_t NextId() { return ++last_id_; }

  void Close() {
    if (inherited()) return;
    auto& open = PerProcess<Open>();
    const std::scoped_lock lock(open.mutex, mutex_);
    if (open.files.erase(this) == 0) return;
    open.any = !open.files.empty();
    out_ << "\n]}\n";
    out_.close();
    ThrowIfBad();
  }

  void Write(Json event) {
    if (inherited()) return;
    event["pid"] = getpid();
    event["tid"] = gettid();
    const std::string line = event.dump(-1, ' ', false, Json::error_handler_t::replace);
    const std::lock_guard lock(mutex_);
    if (out_.is_open()) out_ << std::exchange(separator_, ",\n") << line;
  }

  void WriteChange(const char* name, const Allocator& source, uint64_t id, size_t bytes) {
    const AllocatorStats stats = source.Stats();
    const std::string space = StrCat(source.space());
    const double now = Now();
    Write({{"name", name},
           {"ph", "i"},
           {"ts", now},
           {"args",
            {{"id", id}, {"bytes", bytes}, {"space", space}, {"scope", MemoryScope::Path()}}}});
    Write({{"name", space},
           {"ph", "C"},
           {"ts", now},
           {"args", {{"allocated", stats.allocated_bytes}, {"reserved", stats.reserved_bytes}}}});
  }

 private:
  void ThrowIfBad() const {
    LODEN_REQUIRE(out_.good(), kFailedPrecondition, "cannot write the memory trace ", path_, ": ",
                  std::generic_category().message(errno));
  }

  const std::string path_;
  const uint32_t generation_ = ForkGeneration();
  std::atomic<uint64_t> last_id_ = 0;
  std::mutex mutex_;
  std::ofstream out_;
  const char* separator_ = "\n";
};

MemoryTrace::MemoryTrace(const std::string& path) : file_(std::make_unique<File>(path)) {}

MemoryTrace::~MemoryTrace() {
  CloseOrLog();
  // NOLINTNEXTLINE(bugprone-unused-return-value): closing would flush the parent's buffer again.
  if (file_->inherited()) file_.release();
}

void MemoryTrace::Close() { file_->Close(); }

void MemoryTrace::CloseOrLog() noexcept {
  try {
    Close();
  } catch (const Error& error) {
    LOG(ERROR) << error.what();
  }
}

uint64_t MemoryTrace::Allocated(const Allocator& source, size_t bytes) {
  const uint64_t id = file_->NextId();
  file_->WriteChange("allocate", source, id, bytes);
  return id;
}

void MemoryTrace::Freed(const Allocator& source, uint64_t id, size_t bytes) {
  file_->WriteChange("free", source, id, bytes);
}

double MemoryTrace::Now() {
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  return std::chrono::duration<double, std::micro>(now).count();
}

void MemoryTrace::ScopeEnded(const std::string& name, double began) {
  auto& open = PerProcess<File::Open>();
  if (!open.any) return;
  const std::lock_guard lock(open.mutex);
  for (File* file : open.files) {
    file->Write({{"name", name}, {"ph", "X"}, {"ts", began}, {"dur", Now() - began}});
  }
}

}  // namespace loden
