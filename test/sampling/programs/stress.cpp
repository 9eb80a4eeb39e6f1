// A program that is always inside something that a signal handler must not enter. Its allocator
// ends it if it is entered twice on one thread.
#include <dlfcn.h>
#include <link.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <stdexcept>
#include <thread>
#include <vector>

#include "work.h"

extern "C" void* __libc_malloc(size_t);
extern "C" void* __libc_calloc(size_t, size_t);
extern "C" void* __libc_realloc(void*, size_t);
extern "C" void __libc_free(void*);

static std::atomic<bool> holds_other_threads, is_over;
static thread_local bool is_main;
static thread_local volatile bool is_allocating;

struct Allocating {
  Allocating() {
    if (is_allocating) std::abort();
    while (holds_other_threads && !is_main) usleep(1000);
    is_allocating = true;
  }
  ~Allocating() { is_allocating = false; }
};

extern "C" void* malloc(size_t size) { return Allocating(), __libc_malloc(size); }
extern "C" void* calloc(size_t n, size_t size) { return Allocating(), __libc_calloc(n, size); }
extern "C" void* realloc(void* old, size_t size) { return Allocating(), __libc_realloc(old, size); }
extern "C" void free(void* block) { Allocating(), __libc_free(block); }

FRAME void allocate() {
  void* blocks[64] = {};
  for (unsigned step = 0; step < 5000; ++step) {
    void*& block = blocks[step * 7 % 64];
    std::free(block);
    block = std::malloc(step * 997 % 20000);
    asm volatile("" ::"r"(block));
  }
  for (void* block : blocks) std::free(block);
}

FRAME void load_libraries() {
  for (char** path = arguments + 1; *path; ++path) {
    void* library = dlopen(*path, RTLD_NOW);
    CHECK(library);
    reinterpret_cast<void (*)(double)>(dlsym(library, "plugin_entry"))(0.00001);
    dlclose(library);
  }
}

FRAME void throw_exceptions() {
  try {
    dl_iterate_phdr([](dl_phdr_info*, size_t, void*) { return 0; }, nullptr);
    throw std::runtime_error("caught");
  } catch (const std::runtime_error&) {
  }
}

// Some children live long enough to be sampled.
FRAME void make_processes() {
  static int count;
  const pid_t child = fork();
  if (++count, child == 0) {
    if (count % 8 == 0) work(0.03);
    if (count % 3 == 0) execl("/bin/true", "true", nullptr);
    _exit(0);
  }
  int status;
  CHECK(waitpid(child, &status, 0) == child && status == 0);
}

FRAME void short_lived(int rounds) {
  while (rounds-- > 0) allocate();
  stay();
}

FRAME void make_threads() {
  static int count;
  std::thread(short_lived, ++count % 8 * 10).join();
}

// Runs until the process has used as many seconds of CPU time as the first argument says.
FRAME void churn() {
  std::vector<std::thread> threads;
  for (auto task : {allocate, load_libraries, throw_exceptions, make_processes, make_threads}) {
    threads.emplace_back([task] {
      while (!is_over) task();
    });
  }
  while (seconds(CLOCK_PROCESS_CPUTIME_ID) < std::atof(arguments[0])) usleep(10000);
  is_over = true;
  for (std::thread& thread : threads) thread.join();
}

FRAME void fill_buffer(int depth) {
  if (depth > 0) {
    fill_buffer(depth - 1);
  } else {
    work(0.1);
    holds_other_threads = true;
    work(1.2);
    holds_other_threads = false;
    usleep(200000);
    work(0.1);
  }
  stay();
}

// Keeps the sampler's thread in malloc while samples pile up.
FRAME void overflow() {
  is_main = true;
  fill_buffer(230);
  stay();
}

int main(int, char** argv) {
  return run_scenario(argv, {{"churn", churn}, {"overflow", overflow}});
}
