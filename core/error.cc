#include "loden/core/error.h"

#include <utility>

namespace loden {

Error::Error(ErrorCode code, std::string message)
    : code_(code), message_(std::move(message)), what_(message_) {}

void Error::SetOperatorName(std::string_view name) {
  operator_name_ = name;
  what_ = operator_name_ + ": " + message_;
}

}  // namespace loden
