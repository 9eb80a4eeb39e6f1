/* Hard uses of the stand-in MPI of mpi_calls.c. A macro chooses which part this is. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

int MPI_Barrier(int);

#if defined(TOOL)
/* Another tool, in front of MPI. */
int MPI_Barrier(int communicator) {
  int (*next)(int);
  *(void**)&next = dlsym(RTLD_NEXT, "MPI_Barrier");
  return 100 + next(communicator);
}
#elif defined(AS_FORTRAN)
void mpi_init_(void);
int main(void) { mpi_init_(); }
#elif defined(MODULE)
int call(int communicator) { return MPI_Barrier(communicator); }

/* As a tool does that patches the module's table now, and again later without asking. */
static ElfW(Dyn) * read_only = _DYNAMIC;
void unprotect(void) {
  size_t page = sysconf(_SC_PAGESIZE);
  mprotect((void*)((size_t)read_only / page * page), page, PROT_READ | PROT_WRITE);
}
void patch(void) { *(volatile ElfW(Sxword)*)&read_only->d_tag = read_only->d_tag; }
#elif defined(HOST)
#include <omnitrace/user.h>

static int (*call)(int);
static atomic_int is_done;

static void* keep_calling(void* wrong) {
  while (!is_done) *(int*)wrong += call(1) != 2, usleep(10);
  return NULL;
}

static void run(void* module, const char* name) {
  void (*function)(void);
  *(void**)&function = dlsym(module, name);
  function();
}

/* Loads a module that calls MPI, before or after its first region. */
int main(int count, char** arguments) {
  int is_late = strcmp(arguments[1], "late") == 0, wrong = 0;
  if (is_late) omnitrace_user_progress("first");
  void* module = dlopen(arguments[2], RTLD_NOW | RTLD_LOCAL);
  if (count > 3) dlopen(arguments[3], RTLD_NOW | RTLD_GLOBAL);
  *(void**)&call = dlsym(module, "call");
  run(module, "unprotect");
  pthread_t thread;
  pthread_create(&thread, NULL, keep_calling, &wrong);
  if (!is_late) omnitrace_user_progress("first");
  is_done = 1;
  pthread_join(thread, NULL);
  run(module, "patch");
  printf("%d\n", call(41) + wrong);
}
#else
int (*volatile const table[])(int) = {MPI_Barrier};

/* At the top of a stack that has nothing above it, as a coroutine's may. */
static void call_on_own_stack(void) {
  size_t size = 1 << 20;
  char* stack = mmap(NULL, 2 * size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(stack, size, PROT_READ | PROT_WRITE);
  static ucontext_t outer, inner;
  getcontext(&inner);
  inner.uc_stack = (stack_t){.ss_sp = stack, .ss_size = size};
  inner.uc_link = &outer;
  makecontext(&inner, (void (*)(void))MPI_Barrier, 1, 0);
  swapcontext(&outer, &inner);
}

int main(void) {
  call_on_own_stack();
  printf("%d %d\n", table[0] == MPI_Barrier, table[0](41));
}
#endif
