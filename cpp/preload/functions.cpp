// Brings the program's calls of the functions in functions.h to the code that handles them.
//
// A linked call reaches the function of the same name here. A program that asks `dlsym`, as ctypes
// does, gets a wrapper around the function that it would have got.
#include "functions.h"

#include <dlfcn.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <utility>

#include "clients.h"
#include "collection.h"
#include "lookup.h"
#include "sources.h"

namespace rocprof::preload {
namespace {

#define NAME(id, name) #name,
constexpr const char* kNames[kFunctionCount] = {ALL_FUNCTIONS(NAME)};

// Sanitizers replace strcmp, and call `dlsym` before their replacements work.
FunctionId function_named(const char* name) {
  for (int id = 0; id < kFunctionCount; ++id)
    for (const char *left = name, *right = kNames[id]; *left == *right; ++left, ++right)
      if (!*left) return FunctionId(id);
  return kFunctionCount;
}

bool matters(FunctionId id) { return !is_range_function(id) || collection().has_range_name; }

Word handle_call(const Call& call) {
  if (!matters(call.id)) return call.pass_on();
  return is_client_function(call.id) ? handle_client_call(call) : handle_source_call(call);
}

// Linked calls

std::atomic<Function> linked[kFunctionCount];
// The load count at which a function was last found to be missing.
std::atomic<unsigned long long> missing_at[kFunctionCount];

void link(FunctionId id, void* address) {
  if (!address) return;
  pin(address);
  linked[id] = reinterpret_cast<Function>(address);
}

// A lookup takes the loader's lock and clears the error that `dlerror` holds, so each is made as
// early as it can be: at load, or else with that of any other function.
void link_all(const void* caller) {
  for (int id = 0; id < kFunctionCount; ++id)
    if (!linked[id]) link(FunctionId(id), find_for(caller, kNames[id]));
}

[[gnu::constructor]] void link_at_load() {
  link_all(nullptr);
  dlerror();
}

// Calls through dlsym

// A process may have several libraries with the same function, such as two kinds of roctx.
constexpr size_t kCopies = 4, kWrapperCount = kFunctionCount * kCopies;
std::atomic<Function> wrapped[kWrapperCount];

template <size_t index>
Word wrapper(Word a, Word b, Word c, Word d) {
  return handle_call({FunctionId(index / kCopies), wrapped[index], {a, b, c, d}, CALLER});
}

template <size_t... indexes>
constexpr std::array<Function, kWrapperCount> make_wrappers(std::index_sequence<indexes...>) {
  return {wrapper<indexes>...};
}
constexpr auto kWrappers = make_wrappers(std::make_index_sequence<kWrapperCount>());

bool is_unloaded(Function function) {
  Dl_info info;
  return !dladdr(reinterpret_cast<void*>(function), &info);
}

void* wrap(FunctionId id, void* address) {
  const auto real = reinterpret_cast<Function>(address);
  for (size_t index = id * kCopies; index < (id + 1) * kCopies; ++index) {
    Function known = wrapped[index];
    const bool is_free = !known || is_unloaded(known);
    if ((is_free && wrapped[index].compare_exchange_strong(known, real)) || known == real)
      return reinterpret_cast<void*>(kWrappers[index]);
  }
  return address;
}

void* wrapping_dlsym(void* handle, const char* name) {
  void* address = handle == RTLD_NEXT ? nullptr : next_dlsym()(handle, name);
  // A program that tests for a function must get the answer that it would get without us.
  if (handle == RTLD_NEXT || is_in_this_library(address) || (!address && handle == RTLD_DEFAULT)) {
    address = find_for(handle == RTLD_DEFAULT ? CALLER : nullptr, name);
    // This leaves the error for `dlerror`.
    if (!address) address = find_next(name);
  }
  const FunctionId id = function_named(name);
  if (!address || !matters(id)) return address;
  // Our plugin finds roctracer's functions through its tool, and is no client of the program's.
  if (is_client_function(id) && is_handle_of(handle, kTracerTool)) return address;
  return wrap(id, address);
}

}  // namespace

const char* name_of(FunctionId id) { return kNames[id]; }

// A weak reference finds our function even if no library has the real one.
Function linked_function(FunctionId id, const void* caller) {
  if (const Function known = linked[id]) return known;
  if (const auto count = load_count(); missing_at[id] != count) {
    const int error = errno;
    link_all(caller);
    if (!linked[id]) link(id, find_anywhere(kNames[id]));
    // The program must not find our failed lookups in dlerror.
    dlerror();
    errno = error;
    if (const Function found = linked[id]) return found;
    missing_at[id] = count;
  }
  return [](Word, Word, Word, Word) { return Word{0}; };
}

Dlsym rocprof_choose_dlsym(void* handle, const char* name, const void* caller) {
  const bool is_wrapped = function_named(name) != kFunctionCount &&
                          (handle != RTLD_NEXT || is_next_in_this_library(caller, name));
  return is_wrapped ? wrapping_dlsym : next_dlsym();
}

bool is_interposed() {
  const auto is_ours = [](const char* name) { return is_in_this_library(find_global(name)); };
  // The C library has the first, and comes before us unless we were preloaded.
  return is_ours("fexecve") && is_ours(kNames[kRoctracerStart]);
}

}  // namespace rocprof::preload

using namespace rocprof::preload;

// exports.map leaves out hipRegisterTracerCallback, which roctracer finds with `dlsym`.
#define DEFINE(id, name)                                                         \
  extern "C" Word name(Word a, Word b, Word c, Word d) {                         \
    return handle_call({id, linked_function(id, CALLER), {a, b, c, d}, CALLER}); \
  }
ALL_FUNCTIONS(DEFINE)
