#pragma once

#include "loden/framework/operators/registration.h"

// As LODEN_REGISTER_KERNEL, for a function that is not a template: it serves all of `types`.
#define LODEN_REGISTER_UNTYPED_KERNEL(name, function, types, ...)                           \
  LODEN_AT_LOAD(::loden::internal::RegisterKernels, name, {LODEN_KERNEL_BACKENDS}, types(), \
                ::loden::internal::ParameterList(__VA_ARGS__),                              \
                [](auto /*tag*/) { return &(function); })
