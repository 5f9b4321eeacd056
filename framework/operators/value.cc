#include "loden/framework/operators/value.h"

#include <array>
#include <ostream>

namespace loden {

Value::Value(const Value& other) = default;
Value::Value(Value&& other) noexcept = default;
Value& Value::operator=(const Value& other) = default;
Value& Value::operator=(Value&& other) noexcept = default;
Value::~Value() = default;

std::string_view NameOf(ValueKind kind) {
  static constexpr std::array<std::string_view, 15> kNames = {"none",
                                                              "bool",
                                                              "int",
                                                              "float",
                                                              "string",
                                                              "dtype",
                                                              "dims",
                                                              "tensor",
                                                              "lod_tensor",
                                                              "tensor_list",
                                                              "int_list",
                                                              "lod",
                                                              "lod_tensor_list",
                                                              "selected_rows",
                                                              "selected_rows_list"};
  return kNames.at(static_cast<size_t>(kind));
}

std::ostream& operator<<(std::ostream& out, const Value& value) {
  switch (value.kind()) {
    case ValueKind::kBool:
      return out << (value.As<bool>() ? "true" : "false");
    case ValueKind::kInt:
      return out << value.As<int64_t>();
    case ValueKind::kFloat:
      return out << value.As<double>();
    case ValueKind::kString:
      return out << value.As<std::string>();
    case ValueKind::kDataType:
      return out << value.As<DataType>();
    case ValueKind::kDims:
      return out << value.As<Dims>();
    case ValueKind::kTensor:
      return out << value.As<DenseTensor>().dtype() << value.As<DenseTensor>().shape();
    case ValueKind::kLoDTensor:
      return out << "ragged " << Value(value.As<LoDTensor>().values());
    default:
      return out << NameOf(value.kind());
  }
}

}  // namespace loden
