// Usage: call PLACE
// Calls operators by name. Each line of input is {"operator": NAME, "arguments": {NAME: VALUE}},
// and gets a line of {"results": [VALUE]} or {"error": MESSAGE}. The results end with the arguments
// that were written to. A tensor is {"dtype", "shape", "values"}, with a "lod" if it is ragged, or
// "rows" and a "height" if it is sparse.

#include <iostream>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "loden/loden.h"

namespace loden {
namespace {

using Json = nlohmann::json;
using Integers = std::vector<int64_t>;

DataType ReadDataType(const Json& name) {
  for (int i = 0; i < kDataTypeCount; ++i) {
    if (NameOf(static_cast<DataType>(i)) == name.get<std::string>())
      return static_cast<DataType>(i);
  }
  throw std::invalid_argument("there is no dtype " + name.dump());
}

LoD ReadLoD(const Json& levels) {
  const auto offsets = levels.get<std::vector<Integers>>();
  return LoD::FromOffsets({offsets.begin(), offsets.end()});
}

DenseTensor ReadDense(const Context& ctx, const Json& tensor) {
  const DenseTensor values = FromVector(tensor.at("values").get<std::vector<double>>(),
                                        tensor.at("shape").get<Integers>());
  return Cast(ctx, To(ctx, values), ReadDataType(tensor.at("dtype")));
}

LoDTensor ReadRagged(const Context& ctx, const Json& tensor) {
  return {ReadDense(ctx, tensor), ReadLoD(tensor.at("lod"))};
}

SelectedRows ReadSparse(const Context& ctx, const Json& tensor) {
  return {tensor.at("rows").get<Integers>(), ReadDense(ctx, tensor),
          tensor.at("height").get<int64_t>()};
}

template <typename T>
std::vector<T> ReadEach(const Context& ctx, const Json& list,
                        T (*read)(const Context&, const Json&)) {
  std::vector<T> tensors;
  for (const Json& tensor : list) tensors.push_back(read(ctx, tensor));
  return tensors;
}

Value Read(const Context& ctx, const Json& json, ValueKind kind) {
  switch (json.is_null() ? ValueKind::kNone : kind) {
    case ValueKind::kNone:
      return {};
    case ValueKind::kBool:
      return json.get<bool>();
    case ValueKind::kInt:
      return json.get<int64_t>();
    case ValueKind::kFloat:
      return json.get<double>();
    case ValueKind::kString:
      return json.get<std::string>();
    case ValueKind::kDataType:
      return ReadDataType(json);
    case ValueKind::kDims:
      return Dims(json.get<Integers>());
    case ValueKind::kIntList:
      return json.get<Integers>();
    case ValueKind::kLoD:
      return ReadLoD(json);
    case ValueKind::kTensor:
      return ReadDense(ctx, json);
    case ValueKind::kLoDTensor:
      return ReadRagged(ctx, json);
    case ValueKind::kSelectedRows:
      return ReadSparse(ctx, json);
    case ValueKind::kTensorList:
      return ReadEach(ctx, json, ReadDense);
    case ValueKind::kLoDTensorList:
      return ReadEach(ctx, json, ReadRagged);
    case ValueKind::kSelectedRowsList:
      return ReadEach(ctx, json, ReadSparse);
  }
  return {};
}

Json Write(const DenseTensor& tensor) {
  const Context cpu;
  return {{"dtype", std::string(NameOf(tensor.dtype()))},
          {"shape", Integers(tensor.shape().begin(), tensor.shape().end())},
          {"values", ToVector<double>(Cast(cpu, To(cpu, tensor), DataType::kFloat64))}};
}

Json Write(const LoDTensor& tensor) {
  Json json = Write(tensor.values());
  for (int level = 0; level < tensor.lod().depth(); ++level) {
    const LoD::Level& offsets = tensor.lod().offsets(level);
    json["lod"].push_back(Integers(offsets.begin(), offsets.end()));
  }
  return json;
}

Json Write(const SelectedRows& tensor) {
  Json json = Write(tensor.values());
  json["rows"] = Integers(tensor.rows().begin(), tensor.rows().end());
  json["height"] = tensor.height();
  return json;
}

// A list of ragged tensors counts as so many results.
void Append(const Value& value, Json& results) {
  switch (value.kind()) {
    case ValueKind::kLoDTensorList:
      for (const LoDTensor& tensor : value.As<std::vector<LoDTensor>>())
        results.push_back(Write(tensor));
      return;
    case ValueKind::kIntList:
      return results.push_back(Write(FromVector(value.As<Integers>())));
    case ValueKind::kLoDTensor:
      return results.push_back(Write(value.As<LoDTensor>()));
    case ValueKind::kSelectedRows:
      return results.push_back(Write(value.As<SelectedRows>()));
    default:
      return results.push_back(Write(value.As<DenseTensor>()));
  }
}

Json Answer(const Context& ctx, const Json& request) try {
  const Operator& op = Operator::Get(request.at("operator").get<std::string>());
  const Json& given = request.at("arguments");
  std::vector<NamedValue> arguments;
  Values written;
  for (const Parameter& parameter : op.schema().parameters) {
    if (!given.contains(parameter.name)) continue;
    arguments.emplace_back(parameter.name, Read(ctx, given.at(parameter.name), parameter.kind));
    if (parameter.written) written.push_back(arguments.back().second);
  }
  LODEN_REQUIRE(arguments.size() == given.size(), kInvalidArgument, "an argument is not one of ",
                op.schema());
  Json results = Json::array();
  for (const Value& result : op.Call(ctx, {}, arguments)) Append(result, results);
  for (const Value& argument : written) Append(argument, results);
  return {{"results", results}};
} catch (const Error& error) {
  return {{"error", error.what()}};
}

}  // namespace
}  // namespace loden

int main(int argc, char** argv) try {
  const loden::Context ctx(argc > 1 ? argv[1] : "cpu");
  for (std::string line; std::getline(std::cin, line);)
    std::cout << loden::Answer(ctx, nlohmann::json::parse(line)) << '\n' << std::flush;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
