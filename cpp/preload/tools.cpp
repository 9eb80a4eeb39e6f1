// Loads the run's tools into the HSA runtime, even if the program has changed HSA_TOOLS_LIB.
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
// The tools that the runtime does not know of, in the order in which they load.
Tool tools[kMaxTools];
int tool_count;
int (*next_shut_down)();

// dlsym would also find a symbol of the libraries that this one needs.
template <class Type>
Type* symbol_defined_in(void* library, const char* name) {
  void* address = dlsym(library, name);
  link_map *expected = nullptr, *found = nullptr;
  Dl_info info;
  const bool is_defined_there =
      address && dlinfo(library, RTLD_DI_LINKMAP, &expected) == 0 &&
      dladdr1(address, &info, reinterpret_cast<void**>(&found), RTLD_DL_LINKMAP) &&
      found == expected;
  return is_defined_there ? reinterpret_cast<Type*>(address) : nullptr;
}

// The runtime has opened all of its tools before it calls the first OnLoad.
bool is_known_to_runtime(const char* path) {
  void* library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
  if (!library) return false;
  const char* named = getenv("HSA_TOOLS_LIB");
  const bool is_known = symbol_defined_in<const uint32_t>(library, "HSA_AMD_TOOL_PRIORITY") ||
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
  for (int index = 0; index < tool_count; ++index)
    if (tools[index].library) dlclose(tools[index].library);
  tool_count = 0;
  return status;
}

void load_tools(ApiTable* table, uint64_t runtime_version) {
  for (int index = 0; index < tool_count; ++index) {
    tools[index].library = dlopen(tools[index].path, RTLD_LAZY);
    if (!tools[index].library) fprintf(stderr, "rocprof-rs: warning: %s\n", dlerror());
  }
  for (int index = 0; index < tool_count; ++index) {
    Tool& tool = tools[index];
    auto* on_load =
        tool.library ? symbol_defined_in<OnLoadFunction>(tool.library, "OnLoad") : nullptr;
    tool.is_started = on_load && on_load(table, runtime_version, 0, nullptr);
  }
  if (tool_count == 0) return;
  next_shut_down = table->core->shut_down;
  table->core->shut_down = shut_down_and_close_tools;
}

void* open_beside_this(const char* name) {
  Dl_info self;
  if (!dladdr(&is_running, &self)) return nullptr;
  char path[PATH_MAX];
  const int folder_length = basename(self.dli_fname) - self.dli_fname;
  snprintf(path, sizeof path, "%.*s%s", folder_length, self.dli_fname, name);
  return dlopen(path, RTLD_LAZY);
}

// roctracer's tool prints its banners on the thread that loads it.
void load_tools_quietly(ApiTable* table, uint64_t runtime_version) {
  const bool has_banners = getenv("ROCP_QUIET") && getenv("ROCTRACER_DOMAIN");
  void* library = has_banners ? open_beside_this("librocprof-quiet.so") : nullptr;
  auto* mute = library ? symbol_defined_in<void(bool)>(library, "rocprof_mute_cout") : nullptr;
  if (mute) mute(true);
  load_tools(table, runtime_version);
  if (mute) mute(false);
}

// Without LD_PRELOAD the runtime opens this library locally, where our other libraries would not
// find it.
void join_global_scope() {
  Dl_info self;
  if (dladdr(&is_running, &self)) dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL);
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
  load_tools_quietly(static_cast<ApiTable*>(table), runtime_version);

  start_flush_thread();
  // A lookup above may have failed, and the program must not find that error in dlerror.
  dlerror();
  return true;
}

void OnUnload() {
  stop_flush_thread();
  for (int index = tool_count - 1; index >= 0; --index) {
    const Tool& tool = tools[index];
    if (!tool.is_started) continue;
    if (auto* on_unload = symbol_defined_in<OnUnloadFunction>(tool.library, "OnUnload"))
      on_unload();
  }
  is_running = false;
}
}
