#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "loden/framework/dense_tensor.h"
#include "loden/framework/lod_tensor.h"
#include "loden/framework/operators/out.h"
#include "loden/framework/selected_rows.h"

namespace loden {

// In the order of Value's alternatives.
enum class ValueKind : uint8_t {
  kNone,
  kBool,
  kInt,
  kFloat,
  kString,
  kDataType,
  kDims,
  kTensor,
  kLoDTensor,
  kTensorList,
  kIntList,
  kLoD,
  kLoDTensorList,
  kSelectedRows,
  kSelectedRowsList,
};

std::string_view NameOf(ValueKind kind);

// An enum that operators take as an attribute. It travels by name, so it provides, beside itself,
// `EnumNames(E)`: the names of the values 0, 1, 2 and so on.
template <typename E>
concept NamedEnum = std::is_enum_v<E> && requires(E value) { EnumNames(value); };

// Any argument or result of an operator that is called by name.
class Value {
 public:
  // NOLINTBEGIN(google-explicit-constructor): a call lists its arguments as they are.
  Value() = default;
  Value(std::nullopt_t /*none*/) {}
  template <typename T>
    requires std::is_arithmetic_v<T>
  Value(T number) {
    if constexpr (std::is_same_v<T, bool>) {
      held_ = number;
    } else {
      held_ = static_cast<std::conditional_t<std::is_integral_v<T>, int64_t, double>>(number);
    }
  }
  Value(const char* text) : held_(std::string(text)) {}
  Value(std::string text) : held_(std::move(text)) {}
  template <NamedEnum E>
  Value(E value) : held_(std::string(EnumNames(value).at(static_cast<size_t>(value)))) {}
  Value(DataType dtype) : held_(dtype) {}
  Value(const Dims& dims) : held_(dims) {}
  Value(const DenseTensor& tensor) : held_(tensor) {}
  Value(DenseTensor&& tensor) : held_(std::move(tensor)) {}
  Value(LoDTensor tensor) : held_(std::move(tensor)) {}
  Value(std::vector<DenseTensor> tensors) : held_(std::move(tensors)) {}
  Value(std::vector<int64_t> numbers) : held_(std::move(numbers)) {}
  Value(LoD lod) : held_(std::move(lod)) {}
  Value(std::vector<LoDTensor> tensors) : held_(std::move(tensors)) {}
  Value(SelectedRows tensor) : held_(std::move(tensor)) {}
  Value(std::vector<SelectedRows> tensors) : held_(std::move(tensors)) {}
  Value(Out out) : Value(out.given() == nullptr ? Value() : Value(*out.given())) {}
  template <typename T>
  Value(const std::optional<T>& optional) : Value(optional ? Value(*optional) : Value()) {}
  // NOLINTEND(google-explicit-constructor)

  // Out of line, since they are long and would be compiled again with every kernel.
  Value(const Value& other);
  Value(Value&& other) noexcept;
  Value& operator=(const Value& other);
  Value& operator=(Value&& other) noexcept;
  ~Value();

  ValueKind kind() const { return static_cast<ValueKind>(held_.index()); }

  // T is bool, int64_t, double, std::string or one of the classes above. Throws if it holds
  // another.
  template <typename T>
  const T& As() const {
    const T* held = std::get_if<T>(&held_);
    LODEN_REQUIRE(held != nullptr, kInvalidArgument, "expected ", NameOf(KindOf<T>()), ", not ",
                  NameOf(kind()));
    return *held;
  }

  // Returns `visitor(what it holds)`, which is a std::monostate for none.
  template <typename Visitor>
  auto Visit(const Visitor& visitor) const {
    return std::visit(visitor, held_);
  }

  template <typename T, size_t kIndex = 0>
  static constexpr ValueKind KindOf() {
    if constexpr (std::is_same_v<T, std::variant_alternative_t<kIndex, Held>>) {
      return static_cast<ValueKind>(kIndex);
    } else {
      return KindOf<T, kIndex + 1>();
    }
  }

 private:
  using Held = std::variant<std::monostate, bool, int64_t, double, std::string, DataType, Dims,
                            DenseTensor, LoDTensor, std::vector<DenseTensor>, std::vector<int64_t>,
                            LoD, std::vector<LoDTensor>, SelectedRows, std::vector<SelectedRows>>;

  Held held_;
};

using Values = std::vector<Value>;

// Attributes in full; tensors by dtype and shape.
std::ostream& operator<<(std::ostream& out, const Value& value);

}  // namespace loden
