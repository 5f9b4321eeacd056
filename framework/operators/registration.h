#pragma once

#include <array>
#include <memory>
#include <string_view>
#include <vector>

#include "loden/core/registry.h"
#include "loden/framework/operators/boxing.h"

// Registers `function<T>`, for each T of a TypeList, under a name. Its first parameter is a
// `const Context&`. The others follow here, each as a name or as a Parameter with a default:
//
//   LODEN_REGISTER_KERNEL("acme::swish", Swish, FloatTypes, "x", Parameter("beta", 1.0));
//
// They may be tensors of each kind (a `DenseTensor&` is written), std::vectors of them or of
// int64_t, Out, LoD, bool, int64_t, double, std::string, DataType, Dims, NamedEnums, and
// std::optionals of those. ElementWise("x") or RowWise("x") in place of a name lets a dense
// parameter be ragged.
//
// g++ registers for "cpu" and "sim", and nvcc for "cuda". To serve one back end, or to override
// another library's kernel, give a KernelName in place of the name.
#define LODEN_REGISTER_KERNEL(name, function, types, ...)                                   \
  LODEN_AT_LOAD(::loden::internal::RegisterKernels, name, {LODEN_KERNEL_BACKENDS}, types(), \
                ::loden::internal::ParameterList(__VA_ARGS__),                              \
                [](auto tag) { return &function<typename decltype(tag)::Type>; })

// As LODEN_REGISTER_KERNEL, for a function that is not a template: it serves all of `types`.
#define LODEN_REGISTER_UNTYPED_KERNEL(name, function, types, ...)                           \
  LODEN_AT_LOAD(::loden::internal::RegisterKernels, name, {LODEN_KERNEL_BACKENDS}, types(), \
                ::loden::internal::ParameterList(__VA_ARGS__),                              \
                [](auto /*tag*/) { return &(function); })

#ifdef __CUDACC__
#define LODEN_KERNEL_BACKENDS "cuda"
#else
#define LODEN_KERNEL_BACKENDS "cpu", "sim"
#endif

namespace loden {

struct KernelName {
  // NOLINTNEXTLINE(google-explicit-constructor): most registrations give only the name.
  KernelName(const char* operator_name, const char* only_backend = nullptr, int kernel_priority = 0)
      : name(operator_name), backend(only_backend), priority(kernel_priority) {}

  const char* name;  // With no slash in it.
  const char* backend;
  int priority;
};

namespace internal {

template <typename... Parameters>
std::array<Parameter, sizeof...(Parameters)> ParameterList(const Parameters&... parameters) {
  return {Parameter(parameters)...};
}

template <typename R, typename... Args, size_t kCount>
std::shared_ptr<const Schema> MakeSchema(const char* name,
                                         R (* /*function*/)(const Context&, Args...),
                                         const std::array<Parameter, kCount>& parameters) {
  static_assert(kCount == sizeof...(Args),
                "name each of the kernel's parameters after the Context");
  static_assert(kCount <= kMaxParameters);
  Schema schema{name, {parameters.begin(), parameters.end()}, Results<R>::Kinds()};
  [[maybe_unused]] auto parameter = schema.parameters.begin();
  (Describe<Args>(*parameter++), ...);
  return std::make_shared<const Schema>(std::move(schema));
}

template <typename R, typename... Args>
Kernel MakeKernel(const std::shared_ptr<const Schema>& schema,
                  R (*function)(const Context&, Args...)) {
  return {schema, reinterpret_cast<void (*)()>(function), &typeid(R(Args...)),
          &CallBoxed<R, Args...>};
}

void AddKernel(const Registrant& registrant, const KernelName& name,
               std::initializer_list<const char*> backends, DataType dtype, const Kernel& kernel);

template <typename First, typename... Rest, typename Parameters, typename Instantiate>
void RegisterKernels(const Registrant& registrant, const KernelName& name,
                     std::initializer_list<const char*> backends,
                     TypeList<First, Rest...> /*types*/, const Parameters& parameters,
                     const Instantiate& instantiate) {
  const auto schema = MakeSchema(name.name, instantiate(TypeTag<First>()), parameters);
  const auto add = [&](auto tag) {
    AddKernel(registrant, name, backends, kDataTypeOf<typename decltype(tag)::Type>,
              MakeKernel(schema, instantiate(tag)));
  };
  add(TypeTag<First>());
  (add(TypeTag<Rest>()), ...);
}

}  // namespace internal
}  // namespace loden
