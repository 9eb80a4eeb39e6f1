// Programs whose call stacks and times are known by construction.
#include <alloca.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "work.h"

FRAME void seventy(double scale) { work(0.07 * scale); }
FRAME void thirty(double scale) { work(0.03 * scale); }
FRAME void leaf() { work(0.3); }

// The rounds differ in length, so as not to keep step with the timer.
FRAME void split() {
  for (int round = 0; round < 20; ++round) {
    seventy(1.5 + round * 0.053);
    thirty(1.5 + round * 0.053);
  }
  stay();
}

FRAME void plain() {
  leaf();
  stay();
}

FRAME void nothing() {}

FRAME void early_thread() {
  pthread_setname_np(pthread_self(), "early");
  work(0.5);
}

FRAME void late_thread() { work(0.3); }

FRAME void threads() {
  std::thread early(early_thread);
  work(0.2);
  std::thread(late_thread).join();
  early.join();
}

// The sampler is loaded when a thread is already running.
FRAME void load_late() {
  std::thread early(early_thread);
  work(0.02);
  CHECK(dlopen(arguments[0], RTLD_NOW));
  early.join();
}

// The thread sleeps through its naming.
FRAME void named_late() {
  std::thread sleeper(pause);
  usleep(600000);
  CHECK(pthread_setname_np(sleeper.native_handle(), "sleeper") == 0);
  sleeper.detach();
}

FRAME void recurse(int depth) {
  depth > 1 ? recurse(depth - 1) : leaf();
  stay();
}

FRAME void recursion() {
  recurse(std::atoi(arguments[0]));
  stay();
}

FRAME void huge_frame() {
  char array[2 << 20];
  asm volatile("" ::"r"(array));
  leaf();
  stay();
}

// GCC finds this frame's address by a DWARF expression that reads memory.
FRAME void realigned_frame() {
  alignas(128) char aligned[128];
  char* dynamic = static_cast<char*>(alloca(100 + getpid() % 2));
  asm volatile("" ::"r"(aligned), "r"(dynamic));
  huge_frame();
  stay();
}

FRAME void on_signal(int) {
  realigned_frame();
  stay();
}

FRAME void odd_frames() {
  signal(SIGUSR1, on_signal);
  raise(SIGUSR1);
  stay();
}

namespace physics {
namespace {
template <typename Number>
struct Solver {
  [[gnu::noinline]] void step(Number) { work(0.3); }  // the calling line
};
}  // namespace
}  // namespace physics

// Named as Rust's compiler does it.
[[gnu::noinline]] void in_rust() asm("_ZN4mesh6refine17h0123456789abcdefE");
void in_rust() {
  physics::Solver<double>().step(getpid());
  stay();
}

FRAME void names() {
  in_rust();
  stay();
}

// Loads, runs and unloads each library in turn, so that they take each other's place.
FRAME void plugins() {
  for (char** path = arguments; *path; ++path) {
    void* library = dlopen(*path, RTLD_NOW);
    CHECK(library);
    void* entry = dlsym(library, "plugin_entry");
    reinterpret_cast<void (*)(double)>(entry)(0.25);
    std::printf("%p\n", entry);
    CHECK(dlclose(library) == 0);
  }
}

FRAME void remove_files() {
  plugins();
  CHECK(unlink(arguments[0]) == 0 && unlink(arguments[-2]) == 0);
}

FRAME void generated_code() {
  // push rbp; mov rbp, rsp; 1: dec rdi; jnz 1b; pop rbp; ret
  const char code[] = "\x55\x48\x89\xe5\x48\xff\xcf\x75\xfb\x5d\xc3";
  void* page = mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  std::memcpy(page, code, sizeof code);
  CHECK(mprotect(page, 4096, PROT_READ | PROT_EXEC) == 0);
  const double end = seconds(CLOCK_THREAD_CPUTIME_ID) + 0.3;
  while (seconds(CLOCK_THREAD_CPUTIME_ID) < end) reinterpret_cast<void (*)(long)>(page)(1000000);
}

static int channel[2];

FRAME void wait_for_input() {
  char buffer[300];
  CHECK(read(channel[0], buffer, sizeof buffer) == 1);
}

FRAME void send_late() {
  usleep(600000);
  CHECK(write(channel[1], "x", 1) == 1);
}

// Prints how long it waited and worked, by the wall clock.
FRAME void waits() {
  CHECK(pipe(channel) == 0);
  std::thread sender(send_late);
  const double start = seconds(CLOCK_MONOTONIC);
  wait_for_input();
  const double woken = seconds(CLOCK_MONOTONIC);
  leaf();
  std::printf("%f %f\n", woken - start, seconds(CLOCK_MONOTONIC) - woken);
  sender.join();
}

FRAME void marked_thread() {
  using Mark = int (*)(const char*);
  reinterpret_cast<Mark>(dlsym(RTLD_DEFAULT, "omnitrace_user_push_region"))("marked");
  work(0.3);
  reinterpret_cast<Mark>(dlsym(RTLD_DEFAULT, "omnitrace_user_pop_region"))("marked");
}

FRAME void regions() {
  std::thread(late_thread).join();
  std::thread(marked_thread).join();
}

FRAME void finalize_early() {
  leaf();
  reinterpret_cast<void (*)()>(dlsym(RTLD_DEFAULT, "omnitrace_finalize"))();
  _exit(0);
}

FRAME void in_child() { work(0.4); }

// Prints the child's id. With an argument, the child leaves as Python's workers do.
FRAME void forks() {
  leaf();
  const pid_t child = fork();
  if (child == 0) {
    in_child();
    if (arguments[0]) _exit(0);
    std::exit(0);
  }
  int status;
  CHECK(waitpid(child, &status, 0) == child && status == 0);
  std::printf("%d\n", child);
}

int main(int, char** argv) {
  return run_scenario(argv, {{"split", split},
                             {"plain", plain},
                             {"nothing", nothing},
                             {"threads", threads},
                             {"load_late", load_late},
                             {"named_late", named_late},
                             {"recursion", recursion},
                             {"odd_frames", odd_frames},
                             {"names", names},
                             {"plugins", plugins},
                             {"remove_files", remove_files},
                             {"generated_code", generated_code},
                             {"waits", waits},
                             {"regions", regions},
                             {"finalize_early", finalize_early},
                             {"forks", forks}});
}
