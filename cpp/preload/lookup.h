// Finds the functions that this library stands in front of.
#pragma once

#include <cstdint>
#include <utility>

// The address to which the current function returns.
#define CALLER __builtin_return_address(0)

namespace rocprof::preload {

using Dlsym = void* (*)(void* handle, const char* name);

// The `dlsym` that the program would call if this library were absent.
Dlsym next_dlsym();

// What a call of `dlsym` for this name is to run instead. It is in functions.cpp.
extern "C" [[gnu::visibility("hidden")]] Dlsym rocprof_choose_dlsym(void* handle, const char* name,
                                                                    const void* caller);

// The first definition in the global scope, and the first one after this library.
void* find_global(const char* name);
void* find_next(const char* name);

// Whether a lookup with RTLD_NEXT from `caller` would find this library's definition.
bool is_next_in_this_library(const void* caller, const char* name);

bool is_in_this_library(const void* address);

// Whether the file that holds `address` has a name that begins with `prefix`.
bool is_in_library(const void* address, const char* prefix);

// The same for a handle that `dlsym` has accepted.
bool is_handle_of(void* handle, const char* prefix);

// A range of addresses that holds the code of the library at `address`, and no other's.
std::pair<uintptr_t, uintptr_t> code_around(const void* address);

// The definition that the code at `caller` would find if this library were absent, or null.
void* find_for(const void* caller, const char* name);

// Any loaded library's definition, or null. After a tail call, the caller is not known.
void* find_anywhere(const char* name);

// How many libraries have been loaded so far.
unsigned long long load_count();

// Keeps the library that holds `address` loaded for good.
void pin(const void* address);

}  // namespace rocprof::preload
