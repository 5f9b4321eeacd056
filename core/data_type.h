#pragma once

#include <complex>
#include <concepts>
#include <cstdint>
#include <iosfwd>
#include <string_view>
#include <type_traits>

#include "loden/core/float8.h"
#include "loden/core/half.h"

// The one list of element types: enumerator, C++ type, name.
#define LODEN_FOR_EACH_DATA_TYPE(X)           \
  X(kBool, bool, "bool")                      \
  X(kInt8, int8_t, "int8")                    \
  X(kInt16, int16_t, "int16")                 \
  X(kInt32, int32_t, "int32")                 \
  X(kInt64, int64_t, "int64")                 \
  X(kUInt8, uint8_t, "uint8")                 \
  X(kUInt16, uint16_t, "uint16")              \
  X(kUInt32, uint32_t, "uint32")              \
  X(kUInt64, uint64_t, "uint64")              \
  X(kFloat16, Float16, "float16")             \
  X(kBFloat16, BFloat16, "bfloat16")          \
  X(kFloat32, float, "float32")               \
  X(kFloat64, double, "float64")              \
  X(kFloat8E4M3, Float8E4M3, "float8_e4m3fn") \
  X(kFloat8E5M2, Float8E5M2, "float8_e5m2")   \
  X(kComplex64, Complex64, "complex64")       \
  X(kComplex128, Complex128, "complex128")

namespace loden {

using Complex64 = std::complex<float>;
using Complex128 = std::complex<double>;

enum class DataType : uint8_t {
#define LODEN_ENUMERATOR(id, type, name) id,
  LODEN_FOR_EACH_DATA_TYPE(LODEN_ENUMERATOR)
#undef LODEN_ENUMERATOR
};
inline constexpr int kDataTypeCount = static_cast<int>(DataType::kComplex128) + 1;

// Stands for a type in an argument list.
template <typename T>
struct TypeTag {
  using Type = T;
};

namespace internal {
#define LODEN_OVERLOAD(id, type, name) \
  constexpr DataType DataTypeOf(TypeTag<type>) { return DataType::id; }
LODEN_FOR_EACH_DATA_TYPE(LODEN_OVERLOAD)
#undef LODEN_OVERLOAD
}  // namespace internal

template <typename T>
concept Element = requires { internal::DataTypeOf(TypeTag<T>{}); };

template <Element T>
inline constexpr DataType kDataTypeOf = internal::DataTypeOf(TypeTag<T>{});

template <typename T>
concept HalfType = std::same_as<T, Float16> || std::same_as<T, BFloat16>;

// A float that only stores `bits`, and has Encode and Decode.
template <typename T>
concept NarrowFloat = HalfType<T> || std::same_as<T, Float8E4M3> || std::same_as<T, Float8E5M2>;

template <typename T>
concept ComplexType = std::same_as<T, Complex64> || std::same_as<T, Complex128>;

// The type that arithmetic on T is done in.
template <typename T>
using ComputeType = std::conditional_t<NarrowFloat<T>, float, T>;

// Returns `visitor(TypeTag<T>{})` for the T that `dtype` stands for. Kernels may call it too.
#ifdef __CUDACC__
#pragma nv_exec_check_disable
#endif
template <typename Visitor>
LODEN_HOST_DEVICE constexpr auto VisitDataType(DataType dtype, const Visitor& visitor) {
  switch (dtype) {
#define LODEN_CASE(id, type, name) \
  case DataType::id:               \
    return visitor(TypeTag<type>{});
    LODEN_FOR_EACH_DATA_TYPE(LODEN_CASE)
#undef LODEN_CASE
  }
  __builtin_unreachable();
}

// Bytes an element.
LODEN_HOST_DEVICE constexpr int64_t SizeOf(DataType dtype) {
  return VisitDataType(dtype,
                       [](auto tag) -> int64_t { return sizeof(typename decltype(tag)::Type); });
}

constexpr bool IsComplex(DataType dtype) { return dtype >= DataType::kComplex64; }
// A real one.
constexpr bool IsFloatingPoint(DataType dtype) {
  return dtype >= DataType::kFloat16 && !IsComplex(dtype);
}

// As NumPy spells it: "float32".
std::string_view NameOf(DataType dtype);
std::ostream& operator<<(std::ostream& out, DataType dtype);

template <typename... Ts>
struct TypeList {};

namespace internal {
template <typename... As, typename... Bs>
TypeList<As..., Bs...> Join(TypeList<As...>, TypeList<Bs...>);
}  // namespace internal

template <typename A, typename B>
using JoinTypes = decltype(internal::Join(A(), B()));

// The types that kernels compute with.
using FloatTypes = TypeList<Float16, BFloat16, float, double>;
using IntegerTypes =
    TypeList<int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t>;
using NumberTypes = JoinTypes<IntegerTypes, FloatTypes>;
using RealTypes = JoinTypes<TypeList<bool>, NumberTypes>;
// With those that are only stored, moved and cast.
using AllTypes = JoinTypes<RealTypes, TypeList<Float8E4M3, Float8E5M2, Complex64, Complex128>>;

}  // namespace loden
