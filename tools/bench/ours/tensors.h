#pragma once

#include <algorithm>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "loden/loden.h"
#include "loden/tools/bench/harness/operation.h"

namespace loden::bench {

// A stock Context for the case's place, but with the case's thread count.
Context MakeContext(const Arguments& arguments);

// The case's array at its place, with its dtype and strides.
DenseTensor Input(const Arguments& arguments, const std::string& name);

// Times a batch of calls until the work that they have queued on a device is done.
Formulation Queued(const Context& ctx, Formulation formulation);

DataType DataTypeNamed(const std::string& name);

template <typename Enum>
Enum EnumNamed(const std::string& name) {
  const auto names = EnumNames(Enum());
  return static_cast<Enum>(std::ranges::find(names, name) - names.begin());
}

Result Describe(const DenseTensor& tensor);
inline Result Describe(const LoDTensor& tensor) { return Describe(tensor.values()); }
inline Result Describe(const Values& outputs) { return Describe(outputs[0].As<DenseTensor>()); }
inline Results Describe(const SelectedRows& tensor) {
  const std::vector<int64_t> rows(tensor.rows().begin(), tensor.rows().end());
  return {Describe(FromVector(rows)), Describe(tensor.values())};
}

template <typename Output>
Results Describe(const std::vector<Output>& outputs) {
  Results results;
  for (const Output& output : outputs) results.Append(Describe(output));
  return results;
}

template <typename... Outputs>
Results Describe(const std::tuple<Outputs...>& outputs) {
  return std::apply([](const auto&... each) { return Results{Describe(each)...}; }, outputs);
}

template <typename Call>
Formulation Formulate(Call call) {
  return Formulate("default", std::move(call), [](const auto& output) { return Describe(output); });
}

// A row of a table: an operation as a lambda that captures nothing, and takes the Operands that
// were made from the case's arguments.
template <typename Operands>
class TableEntry : Operation {
 public:
  template <typename Call>
  TableEntry(const char* operation, Call call) : TableEntry(operation, +call) {}

  template <typename Output>
  TableEntry(const char* operation, Output (*call)(const Operands&))
      : Operation(operation, [=](const Arguments& arguments) -> Formulations {
          const Operands in(arguments);
          return {Queued(in.ctx, Formulate([call, in] { return call(in); }))};
        }) {}
};

}  // namespace loden::bench
