#pragma once

// FBGEMM's Python package is a set of libtorch plugins, so loading them here calls its operators
// without Python's cost.

#include <ATen/core/dispatch/Dispatcher.h>
#include <dlfcn.h>

#include <stdexcept>
#include <string>

#include "loden/tools/bench/libtorch/ragged.h"

namespace loden::bench {

// The driver puts the folder of the plugins on the library path.
template <typename Signature>
c10::TypedOperatorHandle<Signature> Find(const std::string& plugin, const std::string& name) {
  if (dlopen(("fbgemm_gpu_" + plugin + ".so").c_str(), RTLD_NOW) == nullptr) {
    throw std::runtime_error(dlerror());
  }
  return c10::Dispatcher::singleton()
      .findSchemaOrThrow(("fbgemm::" + name).c_str(), "")
      .typed<Signature>();
}

}  // namespace loden::bench
