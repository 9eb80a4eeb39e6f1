// Loads the run's tools into the HSA runtime, whatever the program has made of HSA_TOOLS_LIB.
//
// The runtime calls the OnLoad of each library that the variable names, in that order, and then of
// each loaded library that exports HSA_AMD_TOOL_PRIORITY, lowest first. So it always finds this
// one, which loads those of ROCP_PRELOAD_TOOLS that the runtime will not.
#include <dlfcn.h>
#include <link.h>

#include <atomic>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "flush_thread.h"

namespace rocprof::preload {
namespace {

// The beginning of HsaApiTable and of its CoreApiTable, which no ROCm has changed.
struct CoreTable {
  uint32_t version[4];
  int (*init)();
  int (*shut_down)();
};
struct ApiTable {
  uint32_t version[4];
  CoreTable* core;
};

using OnLoadFunction = bool(ApiTable*, uint64_t, uint64_t, const char* const*);
using OnUnloadFunction = void();

// A run has at most roctx, roctracer's tool, the profiler and roctracer's library.
constexpr int kMaxTools = 8;

struct Tool {
  char path[PATH_MAX];
  void* library;
  bool is_started;
};

// Whether the runtime is between its calls of OnLoad and OnUnload.
std::atomic<bool> is_running;
// Those that the runtime does not know of, in the order in which they load.
Tool tools[kMaxTools];
int tool_count;
int (*next_shut_down)();

// dlsym would also find a symbol of the libraries that this one needs.
template <class Type>
Type* own_symbol(void* library, const char* name) {
  void* address = dlsym(library, name);
  link_map *expected = nullptr, *found = nullptr;
  Dl_info info;
  const bool is_own = address && dlinfo(library, RTLD_DI_LINKMAP, &expected) == 0 &&
                      dladdr1(address, &info, reinterpret_cast<void**>(&found), RTLD_DL_LINKMAP) &&
                      found == expected;
  return is_own ? reinterpret_cast<Type*>(address) : nullptr;
}

// The runtime has opened all of its tools before it calls the first OnLoad.
bool is_known_to_runtime(const char* path) {
  void* library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
  if (!library) return false;
  const char* named = getenv("HSA_TOOLS_LIB");
  const bool is_known = own_symbol<const uint32_t>(library, "HSA_AMD_TOOL_PRIORITY") ||
                        (named && strstr(named, basename(path)));
  dlclose(library);
  return is_known;
}

// This is done before any is opened, because one tool may bring another with it.
void choose_tools(const char* list) {
  while (*list && tool_count < kMaxTools) {
    const int length = strcspn(list, " ");
    Tool& tool = tools[tool_count];
    snprintf(tool.path, sizeof tool.path, "%.*s", length, list);
    if (length > 0 && !is_known_to_runtime(tool.path)) ++tool_count;
    list += length + strspn(list + length, " ");
  }
}

// The runtime still runs the tools' code after their OnUnload, so they are closed only here. If
// they stayed, the next hsa_init would find them with stale state.
int shut_down_and_close_tools() {
  const int status = next_shut_down();
  if (is_running) return status;
  for (int place = 0; place < tool_count; ++place)
    if (tools[place].library) dlclose(tools[place].library);
  tool_count = 0;
  return status;
}

void load_tools(ApiTable* table, uint64_t runtime_version) {
  for (int place = 0; place < tool_count; ++place) {
    tools[place].library = dlopen(tools[place].path, RTLD_LAZY);
    if (!tools[place].library) fprintf(stderr, "rocprof-rs: warning: %s\n", dlerror());
  }
  for (int place = 0; place < tool_count; ++place) {
    Tool& tool = tools[place];
    auto* on_load = tool.library ? own_symbol<OnLoadFunction>(tool.library, "OnLoad") : nullptr;
    tool.is_started = on_load && on_load(table, runtime_version, 0, nullptr);
  }
  if (tool_count == 0) return;
  next_shut_down = table->core->shut_down;
  table->core->shut_down = shut_down_and_close_tools;
}

// Without LD_PRELOAD the runtime opens this library locally, where our others would not find it.
void join_global_scope() {
  Dl_info own;
  if (dladdr(&is_running, &own)) dlopen(own.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL);
}

}  // namespace
}  // namespace rocprof::preload

using namespace rocprof::preload;

extern "C" {

// rocprofiler's is 25, and roctracer's are 50 and 1050.
extern const uint32_t HSA_AMD_TOOL_PRIORITY = 1;

bool OnLoad(void* table, uint64_t runtime_version, uint64_t, const char* const*) {
  const char* list = getenv("ROCP_PRELOAD_TOOLS");
  if (!list) list = "";
  is_running = true;
  join_global_scope();
  tool_count = 0;
  choose_tools(list);
  load_tools(static_cast<ApiTable*>(table), runtime_version);

  start_flush_thread();
  // quick_exit ends the process without a call that this library could take the place of.
  static bool sees_quick_exit;
  if (!sees_quick_exit) sees_quick_exit = at_quick_exit([] { notify(Event::Exit); }) == 0;
  // A lookup above may have failed, and the program must not get that for an error of its own.
  dlerror();
  return true;
}

void OnUnload() {
  stop_flush_thread();
  for (int place = tool_count - 1; place >= 0; --place) {
    const Tool& tool = tools[place];
    if (!tool.is_started) continue;
    if (auto* on_unload = own_symbol<OnUnloadFunction>(tool.library, "OnUnload")) on_unload();
  }
  is_running = false;
}
}
