#pragma once

#include <string_view>
#include <utility>

#include "loden/core/error.h"

namespace loden {

// The failure of an operator's queued work. It keeps that operator's name, even if the wait that
// throws it is inside another.
class QueuedError : public Error {
 public:
  QueuedError(Error error, std::string_view operator_name) : Error(std::move(error)) {
    SetOperatorName(operator_name);
  }
};

}  // namespace loden
