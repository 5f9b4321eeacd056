#include "loden/core/sim/checker.h"

#include <glog/logging.h>

#include <algorithm>
#include <utility>

#include "loden/core/error.h"

namespace loden::sim {
namespace {

uintptr_t AddressOf(const void* data) { return reinterpret_cast<uintptr_t>(data); }

const char* Verb(Access access) { return access == Access::kRead ? " reads" : " writes"; }

bool Conflicting(const MemoryAccess& a, const MemoryAccess& b) {
  const uintptr_t begin = std::max(AddressOf(a.data), AddressOf(b.data));
  const uintptr_t end = std::min(AddressOf(a.data) + a.bytes, AddressOf(b.data) + b.bytes);
  return begin < end && (a.access == Access::kWrite || b.access == Access::kWrite);
}

}  // namespace

std::string Checker::Operation::Describe() const {
  return StrCat('\'', name, "' on stream ", stream);
}

void Checker::Span::AddRead(const Operation& read) {
  const auto same = std::ranges::find(reads, read.stream, &Operation::stream);
  if (same == reads.end()) return reads.push_back(read);
  if (same->tick < read.tick) *same = read;
}

const Checker::Operation* Checker::Span::Conflict(const VectorClock& clock, Access access) const {
  if (write && !write->Precedes(clock)) return &*write;
  if (access == Access::kRead) return nullptr;
  const auto read =
      std::ranges::find_if(reads, [&](const auto& op) { return !op.Precedes(clock); });
  return read == reads.end() ? nullptr : &*read;
}

size_t Checker::AddStream() {
  streams_.emplace_back();
  return streams_.size() - 1;
}

VectorClock Checker::Record(size_t stream) { return streams_[stream]; }

void Checker::StreamWaited(size_t stream, const VectorClock& event) {
  streams_[stream].Join(event);
}

void Checker::HostWaited(const VectorClock& event) {
  waited_.Join(event);
  polled_.Join(event);
}

void Checker::Map(const void* data, size_t bytes, MemoryKind kind) {
  spans_[AddressOf(data)] = {
      .end = AddressOf(data) + bytes, .kind = kind, .state = State::kUnwritten};
}

void Checker::Unmap(const void* data, size_t bytes) {
  const auto spans = Cover(data, bytes);
  for (const auto& [begin, span] : spans) {
    if (const Operation* user = span.Conflict(polled_, Access::kWrite)) {
      Report("use after free", data, bytes,
             StrCat("they are freed while ", user->Describe(), " may use them"));
      break;
    }
  }
  spans_.erase(spans.begin(), spans.end());
}

void Checker::Acquire(const void* data, size_t bytes, bool for_host) {
  const auto spans = Cover(data, bytes);
  if (spans.empty()) return;
  // The new owner's first write must come after whatever the old ones may still be doing.
  Span merged{.end = spans.back().second.end,
              .kind = spans.front().second.kind,
              .state = State::kUnwritten};
  for (auto& [begin, span] : spans) {
    if (span.write) span.AddRead(*span.write);
    for (const Operation& use : span.reads) {
      if (!use.Precedes(polled_)) merged.AddRead(use);
    }
  }
  if (for_host && !merged.reads.empty()) {
    Report("unordered access", data, bytes,
           StrCat("the host is given them while ", merged.reads[0].Describe(), " may use them"));
  }
  const uintptr_t begin = spans.front().first;
  spans_.erase(spans.begin(), spans.end());
  spans_[begin] = std::move(merged);
}

void Checker::Release(const void* data, size_t bytes) {
  for (auto& [begin, span] : Cover(data, bytes)) span.state = State::kFree;
}

void Checker::Launch(size_t stream, std::string_view name, std::span<const MemoryAccess> accesses) {
  const Operation launch = Begin(stream, name);
  // Reads first, so that a kernel that works in place does not vouch for its own input.
  for (const Access kind : {Access::kRead, Access::kWrite}) {
    for (const MemoryAccess& access : accesses) {
      if (access.access == kind) Touch(launch, access);
    }
  }
}

void Checker::Copy(size_t stream, void* to, Place to_place, const void* from, Place from_place,
                   size_t bytes) {
  const MemoryAccess read{from, bytes, Access::kRead};
  const MemoryAccess write{to, bytes, Access::kWrite};
  if (from_place.is_cpu()) {
    const Operation upload = Begin(stream, "upload");
    TouchHostSide(upload, read);
    return Touch(upload, write);
  }
  if (to_place.is_cpu()) {
    const Operation download = Begin(stream, "download");
    Touch(download, read);
    return TouchHostSide(download, write);
  }
  // Moving unwritten bytes does no harm, as when a buffer grows. They stay unwritten.
  const Operation copy = Begin(stream, "copy");
  Touch(copy, read, /*may_be_unwritten=*/true);
  Touch(copy, write);
  std::vector<std::pair<size_t, size_t>> unwritten;
  for (const auto& [begin, span] : Cover(from, bytes)) {
    if (span.state == State::kUnwritten)
      unwritten.emplace_back(begin - AddressOf(from), span.end - begin);
  }
  for (const auto& [offset, size] : unwritten) {
    for (auto& [begin, span] : Cover(static_cast<std::byte*>(to) + offset, size)) {
      span.state = State::kUnwritten;
    }
  }
}

void Checker::HostAccess(const MemoryAccess& access) {
  const Operation* rival = PageableConflict(waited_, access);
  for (const auto& [begin, span] : Cover(access.data, access.bytes)) {
    if (span.kind == MemoryKind::kDevice) {
      return Report("host access to device memory", access.data, access.bytes,
                    StrCat("the host", Verb(access.access), " them"));
    }
    if (rival == nullptr) rival = span.Conflict(waited_, access.access);
  }
  if (rival == nullptr) return;
  Report("unordered access", access.data, access.bytes,
         StrCat("the host", Verb(access.access), " them with no wait for ", rival->Describe()));
}

Checker::Spans::iterator Checker::CutAt(uintptr_t address) {
  const auto after = spans_.lower_bound(address);
  if (after == spans_.begin() || std::prev(after)->second.end <= address) return after;
  Span& head = std::prev(after)->second;
  const auto tail = spans_.emplace_hint(after, address, head);
  head.end = address;
  return tail;
}

std::ranges::subrange<Checker::Spans::iterator> Checker::Cover(const void* data, size_t bytes) {
  const auto last = CutAt(AddressOf(data) + bytes);
  return {CutAt(AddressOf(data)), last};
}

Checker::Operation Checker::Begin(size_t stream, std::string_view name) {
  streams_[stream].Join(waited_);
  return {stream, streams_[stream].Tick(stream), std::string(name)};
}

void Checker::Touch(const Operation& operation, const MemoryAccess& access, bool may_be_unwritten) {
  bool reported = false;
  const auto report = [&](std::string_view problem, const std::string& detail) {
    if (std::exchange(reported, true)) return;
    Report(problem, access.data, access.bytes, operation.Describe() + Verb(access.access) + detail);
  };
  size_t allocated = 0;
  for (auto& [begin, span] : Cover(access.data, access.bytes)) {
    if (span.state == State::kFree) continue;
    allocated += span.end - begin;
    if (const Operation* rival = span.Conflict(streams_[operation.stream], access.access)) {
      report("unordered access", " them with no wait for " + rival->Describe());
    }
    if (access.access == Access::kWrite) {
      span.state = State::kWritten;
      span.write = operation;
      span.reads.clear();
      continue;
    }
    // The host's writes to pinned memory are not seen.
    if (span.state == State::kUnwritten && span.kind == MemoryKind::kDevice && !may_be_unwritten) {
      report("read of unwritten memory", " them before anything has written them");
    }
    span.AddRead(operation);
  }
  if (allocated < access.bytes) report("use after free", " them, but they are not all allocated");
}

void Checker::TouchHostSide(const Operation& copy, const MemoryAccess& access) {
  const auto spans = Cover(access.data, access.bytes);
  if (spans.empty()) {
    if (const Operation* rival = PageableConflict(streams_[copy.stream], access)) {
      Report("unordered access", access.data, access.bytes,
             copy.Describe() + Verb(access.access) + " them with no wait for " + rival->Describe());
    }
    return pageable_uses_.push_back({access, copy});
  }
  if (spans.front().second.kind == MemoryKind::kPinned) return Touch(copy, access);
  Report("host access to device memory", access.data, access.bytes,
         copy.Describe() + Verb(access.access) + " them as host memory");
}

const Checker::Operation* Checker::PageableConflict(const VectorClock& clock,
                                                    const MemoryAccess& access) {
  // Nobody tells sim when such memory is reused, which a poll is enough to allow.
  std::erase_if(pageable_uses_, [&](const auto& use) { return use.copy.Precedes(polled_); });
  const auto rival = std::ranges::find_if(pageable_uses_, [&](const PageableUse& use) {
    return Conflicting(use.access, access) && !use.copy.Precedes(clock);
  });
  return rival == pageable_uses_.end() ? nullptr : &rival->copy;
}

void Checker::Report(std::string_view problem, const void* data, size_t bytes,
                     const std::string& detail) {
  constexpr size_t kMaxReports = 1000;  // A fault in a loop must not fill the memory or the log.
  if (reports_.size() == kMaxReports) return;
  reports_.push_back(StrCat(problem, ", ", bytes, " bytes at ", data, ": ", detail));
  LOG(ERROR) << "sim: " << reports_.back();
}

}  // namespace loden::sim
