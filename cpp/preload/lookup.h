// Finds the functions that this library stands in front of.
#pragma once

namespace rocprof::preload {

using Dlsym = void* (*)(void* handle, const char* name);

// The C library's `dlsym`.
Dlsym real_dlsym();

// What a call of `dlsym` for this name is to run instead. It is in sources.cpp.
extern "C" [[gnu::visibility("hidden")]] Dlsym rocprof_choose_dlsym(void* handle, const char* name);

bool is_in_this_library(const void* address);

// Whether the file that holds `address` has a name that begins with `prefix`.
bool is_in_library(const void* address, const char* prefix);

// The definition that the code at `caller` would find if this library were absent, or null.
void* find_for(const void* caller, const char* name);

// Any loaded library's definition, or null. After a tail call, the caller is not known.
void* find_anywhere(const char* name);

// How many libraries have been loaded so far.
unsigned long long load_count();

// Keeps the library that holds `address` loaded for good.
void pin(const void* address);

}  // namespace rocprof::preload
