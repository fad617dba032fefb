/// The sources here stand for NVIDIA's libraries at link time, and load each at its first call.
#pragma once

#include <dlfcn.h>

#include "parallel/core/messages.hpp"

namespace heddle {

inline void* loaded_function(const char* library, int major, const char* name) {
  // Never closed: it is needed to the end.
  void* loaded = dlopen(fmt::format("{}.{}", library, major).c_str(), RTLD_LAZY);
  void* function = loaded != nullptr ? dlsym(loaded, name) : nullptr;
  if (function == nullptr) throw Error("cannot load {}; add its folder to LD_LIBRARY_PATH", dlerror());
  return function;
}

}  // namespace heddle

#define HEDDLE_FORWARD(library, major, name, ...)                                          \
  static const auto real =                                                                 \
      reinterpret_cast<decltype(&(name))>(heddle::loaded_function(library, major, #name)); \
  return real(__VA_ARGS__)
