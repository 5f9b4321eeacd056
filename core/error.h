#pragma once

#include <cstdint>
#include <exception>
#include <sstream>
#include <string>
#include <string_view>

namespace loden {

enum class ErrorCode : uint8_t {
  kInvalidArgument,     // A wrong shape, dtype, place or value.
  kOutOfRange,          // An index, axis or size past its limit.
  kNotFound,            // No such back end, operator, kernel or file.
  kAlreadyExists,       // Two registrations of one key.
  kFailedPrecondition,  // The object is not in a state that allows the call.
  kOutOfMemory,         // Always thrown as an OutOfMemory.
  kDevice,              // A back end failed, or cannot be used in this process.
  kDataDependent,       // Values were needed from a tensor that has only a shape.
};

// What Loden throws. A call that throws leaves every object as it was.
class Error : public std::exception {
 public:
  Error(ErrorCode code, std::string message);

  ErrorCode code() const { return code_; }
  // The operator that was running, or empty.
  const std::string& operator_name() const { return operator_name_; }
  // "operator: message", or the message alone.
  const char* what() const noexcept override { return what_.c_str(); }

  // Names the operator. Where one operator calls another, the outer one has the last word.
  void SetOperatorName(std::string_view name);

 private:
  ErrorCode code_;
  std::string message_;
  std::string operator_name_;
  std::string what_;
};

class OutOfMemory : public Error {
 public:
  explicit OutOfMemory(std::string message) : Error(ErrorCode::kOutOfMemory, std::move(message)) {}
};

// The parts, as a stream would print them.
template <typename... Parts>
std::string StrCat(const Parts&... parts) {
  std::ostringstream out;
  (out << ... << parts);
  return std::move(out).str();
}

// The items of a range with ", " between them.
template <typename Range>
std::string StrJoin(const Range& items) {
  std::ostringstream out;
  const char* separator = "";
  for (const auto& item : items) {
    out << separator << item;
    separator = ", ";
  }
  return std::move(out).str();
}

// By value, so that a caller's variables can stay in registers on the path that does not throw.
template <typename... Parts>
// NOLINTNEXTLINE(performance-unnecessary-value-param)
[[noreturn, gnu::cold, gnu::noinline]] void Throw(ErrorCode code, Parts... parts) {
  throw Error(code, StrCat(parts...));
}

}  // namespace loden

// Throws an Error unless `condition` holds. The message's parts are evaluated only then.
//   LODEN_REQUIRE(axis < rank, kOutOfRange, "axis ", axis, " of a tensor of rank ", rank);
#define LODEN_REQUIRE(condition, code, ...)          \
  (__builtin_expect(static_cast<bool>(condition), 1) \
       ? void()                                      \
       : ::loden::Throw(::loden::ErrorCode::code, __VA_ARGS__))
