// A module that is linked with the start and stop functions, as PyTorch's are.
#include <dlfcn.h>

#include <cinttypes>
#include <cstdio>

extern "C" {
int hipProfilerStart();
int hipProfilerStop();
int roctxProfilerResume(uint64_t);
int roctxProfilerPause(uint64_t);
int roctxRangePushA(const char*);
int roctxRangePop();
uint64_t roctxRangeStartA(const char*);

void start() { hipProfilerStart(); }
void stop() { hipProfilerStop(); }
void push(const char* name) { roctxRangePushA(name); }
void pop() { roctxRangePop(); }

void print_results() {
  printf("results %d %d %d %d", hipProfilerStop(), hipProfilerStart(), roctxProfilerPause(1),
         roctxProfilerResume(2));
  printf(" %d %d %" PRIu64, roctxRangePushA("x"), roctxRangePop(), roctxRangeStartA("x"));
  // Only a lookup that knows its caller finds these, because this module is not in the global
  // scope.
  const auto pause = reinterpret_cast<int (*)(uint64_t)>(dlsym(RTLD_DEFAULT, "roctxProfilerPause"));
  printf(" %d %d", pause(3), dlsym(RTLD_DEFAULT, "print_results") != nullptr);
  printf(" %d", dlsym(RTLD_NEXT, "print_results") != nullptr);
  printf(" %d", dlsym(dlopen(nullptr, RTLD_LAZY), "hipProfilerStart") != nullptr);
  printf(" %d\n", dlerror() != nullptr);
}
}
