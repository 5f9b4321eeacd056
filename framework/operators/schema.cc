#include "loden/framework/operators/schema.h"

#include <ostream>
#include <ranges>

namespace loden {
namespace {

std::string Describe(const Parameter& parameter) {
  return StrCat(NameOf(parameter.kind), parameter.optional ? "?" : "",
                parameter.written ? "& " : " ", parameter.name,
                parameter.default_value ? StrCat(" = ", *parameter.default_value) : "");
}

Parameter Ragged(Parameter parameter, RaggedUse use, int outputs) {
  parameter.ragged = use;
  parameter.ragged_outputs = outputs;
  return parameter;
}

}  // namespace

Parameter ElementWise(const char* name, int outputs) {
  return Ragged(name, RaggedUse::kElementWise, outputs);
}

Parameter RowWise(const char* name, int outputs) {
  return Ragged(name, RaggedUse::kRowWise, outputs);
}

std::ostream& operator<<(std::ostream& out, const Schema& schema) {
  out << schema.name << '(' << StrJoin(schema.parameters | std::views::transform(Describe)) << ')';
  if (schema.outputs.empty()) return out;
  return out << " -> " << StrJoin(schema.outputs | std::views::transform([](ValueKind kind) {
                                    return NameOf(kind);
                                  }));
}

}  // namespace loden
