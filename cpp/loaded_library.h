// Reaches the libraries that the program has already loaded. Linking to them instead would pin
// them, with stale state, across hsa_shut_down.
#pragma once

#include <dlfcn.h>

#include <cstdint>
#include <cstring>
#include <memory>
#include <stdexcept>
#include <string>

#include "rust/cxx.h"

namespace rocprof {

using Library = std::unique_ptr<void, int (*)(void*)>;

// A null name stands for the program's global scope.
inline Library loaded(const char* name) { return {dlopen(name, RTLD_LAZY | RTLD_NOLOAD), dlclose}; }

template <class Function>
Function symbol(const Library& library, const char* name) {
  void* address = library ? dlsym(library.get(), name) : nullptr;
  if (!address) throw std::runtime_error(std::string("the host lacks ") + name);
  return reinterpret_cast<Function>(address);
}
#define SYMBOL(library, name) symbol<decltype(&::name)>(library, #name)

// A C string, which may be null or invalid, as text for Rust.
inline rust::String lossy(const char* text) { return rust::String::lossy(text ? text : ""); }

// A C string, which may be null, as bytes for Rust.
inline rust::Slice<const uint8_t> bytes(const char* text) {
  if (!text) return {};
  return {reinterpret_cast<const uint8_t*>(text), strlen(text)};
}

// A copy that Rust owns.
inline rust::Vec<uint8_t> owned_bytes(rust::Slice<const uint8_t> text) {
  rust::Vec<uint8_t> copy;
  copy.reserve(text.size());
  for (const uint8_t byte : text) copy.push_back(byte);
  return copy;
}

}  // namespace rocprof
