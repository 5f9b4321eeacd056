#pragma once

#include <chrono>
#include <cstdint>
#include <expected>
#include <string>
#include <utility>

#include "loden/core/error.h"

namespace loden {

// Why a channel, a pipe or a listener failed.
class ChannelError : public Error {
 public:
  enum class Reason : uint8_t {
    kClosed,          // This end was closed.
    kPeerGone,        // The other end closed, failed or died.
    kDeadline,        // A deadline passed.
    kLengthMismatch,  // The two buffers of one transfer differ in length.
    kRefused,         // Nobody listens, the user or secret is wrong, or no channel suits both ends.
    kMalformed,       // The peer broke the protocol, or passed a limit.
    kLocal,           // A device, an allocator or the system failed at this end.
  };

  ChannelError(Reason reason, std::string message, ErrorCode code = ErrorCode::kFailedPrecondition)
      : Error(code, std::move(message)), reason_(reason) {}

  Reason reason() const { return reason_; }

 private:
  Reason reason_;
};

// What a callback is given.
template <typename T = void>
using ChannelResult = std::expected<T, ChannelError>;

// A point in time, given as itself or as a duration from now. The default never comes.
class Deadline {
 public:
  using Clock = std::chrono::steady_clock;

  Deadline() = default;
  Deadline(Clock::time_point time) : time_(time) {}  // NOLINT(google-explicit-constructor)
  template <typename Rep, typename Period>
  Deadline(std::chrono::duration<Rep, Period> wait) {  // NOLINT(google-explicit-constructor)
    // Longer waits, such as a duration's max(), would overflow the clock.
    if (std::chrono::duration<double>(wait) < std::chrono::years(100)) {
      time_ = Clock::now() + std::chrono::ceil<Clock::duration>(wait);
    }
  }

  Clock::time_point time() const { return time_; }
  bool is_never() const { return time_ == Clock::time_point::max(); }
  bool HasPassed() const { return !is_never() && Clock::now() >= time_; }

  friend auto operator<=>(const Deadline&, const Deadline&) = default;

 private:
  Clock::time_point time_ = Clock::time_point::max();
};

namespace channel {

using Reason = ChannelError::Reason;

template <typename... Parts>
[[noreturn, gnu::cold]] void Fail(Reason reason, const Parts&... parts) {
  throw ChannelError(reason, StrCat(parts...));
}

template <typename T>
T ValueOrThrow(ChannelResult<T> result) {
  if (!result) throw std::move(result).error();
  return *std::move(result);
}

// Whatever the enclosing `catch` block has caught.
ChannelError CurrentError();

}  // namespace channel
}  // namespace loden
