#pragma once

#include <iosfwd>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "loden/framework/operators/value.h"

namespace loden {

// How a kernel on dense tensors treats a ragged argument.
enum class RaggedUse : uint8_t { kNone, kElementWise, kRowWise };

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
  bool written = false;   // A DenseTensor& or an Out.
  RaggedUse ragged = RaggedUse::kNone;
  int ragged_outputs = 0;
};

// These name a DenseTensor parameter that also takes a LoDTensor. The kernel sees its values, and
// the first `outputs` results keep its LoD. A call's ragged arguments must have equal LoDs.
//
// Element-wise parameters broadcast against each other, as long as that keeps the rows.
Parameter ElementWise(const char* name, int outputs = 1);
// A row-wise one is worked on along its last axis, which must not be the ragged one.
Parameter RowWise(const char* name, int outputs = 1);

struct Schema {
  std::string name;
  std::vector<Parameter> parameters;
  std::vector<ValueKind> outputs;
};

// "sum(tensor x, dims? axes = none, bool keep_dims = false) -> tensor"; a written one has a "&".
std::ostream& operator<<(std::ostream& out, const Schema& schema);

}  // namespace loden
