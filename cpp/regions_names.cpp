// AMD's names for the functions of librocprof-regions.so. This file is linked once for each of
// AMD's SONAMEs, and has no state: however many of them a process loads, it has one recording.
//
// It includes none of our headers, whose types differ between the prefixes in name alone.

#include <strings.h>

#include <cstddef>

namespace {
enum Status { kInternal = 4 };
enum Category { kUser = 2, kHost = 3 };
using Name = const char*;
using List = const void*;
}  // namespace

struct Table {
  void* entries[10];
};

extern "C" {
void rocprof_regions_init();
void rocprof_regions_finalize();
int rocprof_regions_user_configure(int mode, const Table* given, Table* previous);
int rocprof_regions_runtime_push(int category, Name, List, size_t count);
int rocprof_regions_runtime_pop(int category, Name, List, size_t count);
void rocprof_regions_runtime_set_env(Name, const char* value);
void rocprof_regions_runtime_as_rocprofsys();
void rocprof_regions_runtime_warn(const char* message);
}

// Defines omnitrace_NAME and rocprofsys_NAME.
#define EXPORT(type, name, parameters, result)                         \
  extern "C" type omnitrace_##name parameters { return type(result); } \
  extern "C" type rocprofsys_##name parameters { return type(result); }

#define FORWARD(name, parameters, arguments)        \
  extern "C" int rocprof_regions_##name parameters; \
  EXPORT(int, name, parameters, rocprof_regions_##name arguments)

FORWARD(user_start_trace, (), ())
FORWARD(user_stop_trace, (), ())
FORWARD(user_start_thread_trace, (), ())
FORWARD(user_stop_thread_trace, (), ())
FORWARD(user_push_region, (Name name), (name))
FORWARD(user_pop_region, (Name name), (name))
FORWARD(user_progress, (Name name), (name))
FORWARD(user_push_annotated_region, (Name name, List list, size_t count), (name, list, count))
FORWARD(user_pop_annotated_region, (Name name, List list, size_t count), (name, list, count))
FORWARD(user_annotated_progress, (Name name, List list, size_t count), (name, list, count))

#ifdef BEFORE_OMNITRACE_1_8
// Those releases have two other forms of the table, and 1.7 has both under one SONAME.
static int refuse_callbacks() {
  rocprof_regions_runtime_warn("callbacks are ignored in a program built for omnitrace before 1.8");
  return kInternal;
}
EXPORT(int, user_configure, (), refuse_callbacks())
EXPORT(int, user_get_callbacks, (), refuse_callbacks())
#else
EXPORT(int, user_configure, (int mode, Table given, Table* previous),
       rocprof_regions_user_configure(mode, &given, previous))
#endif

// AMD's texts, which programs print.
static Name describe(int status) {
  constexpr Name texts[] = {"Success", "Function pointer not assigned",
                            "Invalid value was provided", "Invalid user binding category",
                            "An unknown error occurred within " PRODUCT " library"};
  return status >= 0 && status <= kInternal ? texts[status] : "No error";
}
EXPORT(Name, user_error_string, (int status), describe(status))

EXPORT(int, push_category_region, (int category, Name name, List list, size_t count),
       rocprof_regions_runtime_push(category, name, list, count))
EXPORT(int, pop_category_region, (int category, Name name, List list, size_t count),
       rocprof_regions_runtime_pop(category, name, list, count))
EXPORT(int, push_region, (Name name), rocprof_regions_runtime_push(kUser, name, nullptr, 0))
EXPORT(int, pop_region, (Name name), rocprof_regions_runtime_pop(kUser, name, nullptr, 0))
EXPORT(void, push_trace, (Name name), rocprof_regions_runtime_push(kHost, name, nullptr, 0))
EXPORT(void, pop_trace, (Name name), rocprof_regions_runtime_pop(kHost, name, nullptr, 0))

static void init(Name mode) {
  if (mode && *mode && strcasecmp(mode, "trace") != 0) {
    rocprof_regions_runtime_set_env("OMNITRACE_MODE", mode);
  }
  rocprof_regions_init();
}
EXPORT(void, init, (Name mode, bool, Name), init(mode))
EXPORT(void, init_library, (), rocprof_regions_init())
EXPORT(void, init_tooling, (), rocprof_regions_init())
EXPORT(void, finalize, (), rocprof_regions_finalize())
EXPORT(void, set_env, (Name name, Name value), rocprof_regions_runtime_set_env(name, value))
// The rank comes from the launcher's variables, so there is nothing to set.
EXPORT(void, set_mpi, (bool, bool), )

// The names of omnitrace 0.0.4.
EXPORT(void, trace_init, (Name, bool, Name), rocprof_regions_init())
EXPORT(void, trace_finalize, (), rocprof_regions_finalize())
EXPORT(void, trace_set_env, (Name name, Name value), rocprof_regions_runtime_set_env(name, value))
EXPORT(void, trace_set_mpi, (bool, bool), )

// Comes before the C library's, so that sampling can replace a stack that is too small for it.
extern "C" int rocprof_regions_sigaltstack(const void* stack, void* previous);
extern "C" int sigaltstack(const void* stack, void* previous) {
  return rocprof_regions_sigaltstack(stack, previous);
}

// Comes before rocprofiler-register's, however the program orders HIP and this library.
extern "C" unsigned rocprof_regions_register_table(Name, List, unsigned, void*, size_t, void*);
extern "C" unsigned rocprofiler_register_library_api_table(Name name, List import, unsigned version,
                                                           void* tables, size_t count, void* id) {
  return rocprof_regions_register_table(name, import, version, tables, count, id);
}

#ifdef AS_ROCPROFSYS
// Exported, since the library's own constructor runs earlier and looks for it.
extern "C" [[gnu::constructor]] void rocprof_regions_named_rocprofsys() {
  rocprof_regions_runtime_as_rocprofsys();
}
#endif
