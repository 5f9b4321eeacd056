#pragma once

#include <iosfwd>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "loden/framework/operators/value.h"

namespace loden {

// One argument of an operator. A registration gives the name and any default; the rest comes from
// the kernel's C++ signature.
struct Parameter {
  // NOLINTNEXTLINE(google-explicit-constructor): most parameters are only a name.
  Parameter(const char* parameter_name) : name(parameter_name) {}
  Parameter(const char* parameter_name, Value value)
      : name(parameter_name), default_value(std::move(value)) {}

  std::string name;
  std::optional<Value> default_value;
  ValueKind kind = ValueKind::kNone;
  bool optional = false;  // A std::optional, which takes none.
  bool written = false;   // A DenseTensor&.
};

struct Schema {
  std::string name;
  std::vector<Parameter> parameters;
  std::vector<ValueKind> outputs;
};

// "sum(tensor x, dims? axes = none, bool keep_dims = false) -> tensor"; a written one has a "&".
std::ostream& operator<<(std::ostream& out, const Schema& schema);

}  // namespace loden
