// Programs that a careless sampler would break. Each exits with 0 if it noticed nothing.
#include <alloca.h>
#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <thread>
#include <vector>

#include "../../regions/programs/saved.h"
#include "work.h"

FRAME void leaf() { work(0.3); }

static volatile sig_atomic_t received[NSIG];
static void count(int signal) { received[signal] = received[signal] + 1; }

FRAME void own_timers() {
  signal(SIGPROF, count);
  signal(SIGALRM, count);
  const itimerval once = {{0, 0}, {0, 50000}};
  CHECK(setitimer(ITIMER_PROF, &once, nullptr) == 0 && setitimer(ITIMER_REAL, &once, nullptr) == 0);
  leaf();
  while (!received[SIGPROF]) work(0.01);
  CHECK(received[SIGPROF] == 1 && received[SIGALRM] == 1);
}

// Takes the signals whose numbers are given, and checks that they stay its own.
FRAME void take_signals() {
  for (char** number = arguments; *number; ++number) signal(std::atoi(*number), count);
  usleep(300000);
  leaf();
  for (char** number = arguments; *number; ++number) {
    raise(std::atoi(*number));
    CHECK(received[std::atoi(*number)] == 1);
  }
}

FRAME void reset_signals() {
  for (int round = 0; round < 30; ++round) {
    for (int number = 1; number < NSIG; ++number) signal(number, SIG_DFL);
    work(0.005);
  }
  leaf();
  stay();
}

// SA_RESTART restarts neither of these calls.
FRAME void system_calls() {
  for (int round = 0; round < 150; ++round) {
    errno = EDOM;
    work(0.002);
    CHECK(errno == EDOM);
    CHECK(usleep(1000) == 0);
    CHECK(poll(nullptr, 0, 1) == 0);
  }
}

// Like a daemon, it counts on getting the lowest descriptor that is free.
FRAME void descriptors() {
  for (int count = 0; count < 8; ++count) {
    std::thread([] {
      for (;;) usleep(3000);
    }).detach();
  }
  const int lowest = dup(0);
  while (seconds(CLOCK_THREAD_CPUTIME_ID) < 0.5) CHECK(close(lowest) == 0 && dup(0) == lowest);
}

static void set_all_signals(int how) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(how, &all, nullptr);
}

FRAME void blocked_signals() {
  set_all_signals(SIG_BLOCK);
  work(0.5);
  set_all_signals(SIG_UNBLOCK);
  leaf();
  stay();
}

// Like a server, it takes any signal that comes for the order to shut down.
FRAME void waits_for_signals() {
  set_all_signals(SIG_BLOCK);
  std::thread([] {
    sigset_t all;
    sigfillset(&all);
    const timespec timeout = {0, 200000000};
    for (int round = 0; round < 2; ++round) {
      CHECK(sigtimedwait(&all, nullptr, &timeout) == -1 && errno == EAGAIN);
      work(0.15);
    }
    CHECK(sigtimedwait(&all, nullptr, &timeout) == -1 && errno == EAGAIN);
  }).join();
}

FRAME void exec_with_signal_pending() {
  set_all_signals(SIG_BLOCK);
  work(0.2);
  unsetenv("LD_PRELOAD");
  execl("/proc/self/exe", "guest", "blocked_signals", nullptr);
  CHECK(false);
}

// Leaves the room that the kernel needs for any signal, and 2 KB.
FRAME void* fill_stack(void*) {
  pthread_attr_t attributes;
  void* bottom;
  size_t size;
  pthread_getattr_np(pthread_self(), &attributes);
  pthread_attr_getstack(&attributes, &bottom, &size);
  const size_t left = static_cast<char*>(__builtin_frame_address(0)) - static_cast<char*>(bottom);
  const size_t for_signal = getauxval(AT_MINSIGSTKSZ) ? getauxval(AT_MINSIGSTKSZ) : 4096;
  work(0.001);  // binds its symbols, which takes more stack
  void* filler = alloca(left - for_signal - 2048);
  asm volatile("" ::"r"(filler));
  leaf();
  return nullptr;
}

FRAME void full_stack() {
  pthread_t thread;
  CHECK(pthread_create(&thread, nullptr, fill_stack, nullptr) == 0);
  pthread_join(thread, nullptr);
}

// A stack at the top of memory that shows whether anything ran past its end.
class FencedStack {
 public:
  explicit FencedStack(size_t size) : bytes_(kFence + size, kPaint) {}
  ~FencedStack() { CHECK(std::count(&bytes_[0], &bytes_[kFence], kPaint) == kFence); }
  stack_t get() { return {&bytes_[kFence], 0, bytes_.size() - kFence}; }

 private:
  static constexpr long kFence = 32 << 10;
  static constexpr char kPaint = 0x5a;
  std::vector<char> bytes_;
};

static void work_with_signal_stack(size_t size) {
  FencedStack memory(size);
  const stack_t wanted = memory.get(), none = {nullptr, SS_DISABLE, 0};
  stack_t told;
  // A strict kernel refuses what is too small, and then there is no danger.
  const bool is_set = sigaltstack(&wanted, nullptr) == 0;
  CHECK(is_set || errno == ENOMEM);
  leaf();
  if (!is_set) return;
  CHECK(sigaltstack(&none, &told) == 0);
  CHECK(told.ss_sp == wanted.ss_sp && told.ss_size == size && told.ss_flags == 0);
  CHECK(sigaltstack(nullptr, &told) == 0 && told.ss_flags == SS_DISABLE);
}

// The kernel's signal frame does not fit on the first, and only just on the second.
FRAME void small_signal_stacks() {
  std::thread worker(work_with_signal_stack, std::max(2048ul, getauxval(AT_MINSIGSTKSZ)));
  work_with_signal_stack(2048);
  worker.join();
  const stack_t refused = {&worker, 0, 1};
  CHECK(sigaltstack(&refused, nullptr) == -1 && errno == ENOMEM);
}

static void set_unseen_stack(FencedStack& memory) {
  const stack_t stack = memory.get();
  CHECK(syscall(SYS_sigaltstack, &stack, nullptr) == 0 || errno == ENOMEM);
}

static void work_with_unseen_stack() {
  FencedStack memory(2048);
  set_unseen_stack(memory);
  leaf();
  const stack_t none = {nullptr, SS_DISABLE, 0};
  CHECK(syscall(SYS_sigaltstack, &none, nullptr) == 0);
}

// No wrapper sees these stacks. One is older than the library, if an argument names that.
FRAME void unseen_signal_stacks() {
  FencedStack memory(2048);
  const stack_t stack = memory.get();
  CHECK(sigaltstack(&stack, nullptr) == 0 || errno == ENOMEM);
  CHECK(!arguments[0] || dlopen(arguments[0], RTLD_NOW));
  usleep(100000);
  std::thread worker(work_with_unseen_stack);
  leaf();
  worker.join();
}

// Its handler runs on a stack that has room for that one signal.
FRAME void handler_on_small_stack() {
  FencedStack memory(std::max(2048ul, getauxval(AT_MINSIGSTKSZ)) + 256);
  set_unseen_stack(memory);
  struct sigaction action = {};
  action.sa_handler = [](int) { leaf(); };
  action.sa_flags = SA_ONSTACK;
  CHECK(sigaction(SIGUSR1, &action, nullptr) == 0);
  leaf();  // binds its symbols, which takes more stack
  await_saved("samples");
  raise(SIGUSR1);
}

// As in Go, its own stack has no room for a signal, and so it has an alternate one.
FRAME void fibre() {
  FencedStack alternate(std::atoi(arguments[0])), own(1024);
  const stack_t stack = alternate.get();
  CHECK(sigaltstack(&stack, nullptr) == 0);
  work(0.001);  // binds its symbols, which takes more stack
  ucontext_t caller, callee;
  CHECK(getcontext(&callee) == 0);
  callee.uc_stack = own.get();
  callee.uc_link = &caller;
  makecontext(&callee, leaf, 0);
  CHECK(swapcontext(&caller, &callee) == 0);
  const stack_t none = {nullptr, SS_DISABLE, 0};
  CHECK(sigaltstack(&none, nullptr) == 0);
}

// Leaves in the way that its argument names, once the samples are on disk.
FRAME void leave_abruptly() {
  leaf();
  await_saved("samples");
  if (std::strcmp(arguments[0], "_exit") == 0) _exit(0);
  if (std::strcmp(arguments[0], "kill") == 0) raise(SIGKILL);
  execl("/proc/self/exe", "guest", "own_timers", nullptr);
  CHECK(false);
}

// Both count down from their second argument. One has its first as the stack pointer meanwhile;
// the other as a frame pointer, with unwind data that leads there and then round in a circle.
extern "C" void with_stack_pointer(unsigned long, long);
extern "C" void with_bad_unwind_data(unsigned long, long);
asm(R"(
  .pushsection .text
  .type with_stack_pointer, @function
with_stack_pointer:
  .cfi_startproc
  xchg %rdi, %rsp
1:dec %rsi
  jnz 1b
  mov %rdi, %rsp
  ret
  .cfi_endproc
  .size with_stack_pointer, . - with_stack_pointer
  .type with_bad_unwind_data, @function
with_bad_unwind_data:
  .cfi_startproc
  .cfi_def_cfa %rdi, 8
  mov %rsi, %rax
1:dec %rax
  jnz 1b
  .cfi_escape 0x0f, 3, 0x2f, 0xfd, 0xff
2:dec %rsi
  jnz 2b
  ret
  .cfi_endproc
  .size with_bad_unwind_data, . - with_bad_unwind_data
  .popsection
)");

FRAME void wild_stacks() {
  static char alternate[64 << 10];
  const stack_t stack = {alternate, 0, sizeof alternate};
  CHECK(sigaltstack(&stack, nullptr) == 0);
  static unsigned long noise[4096];
  for (unsigned long& word : noise) word = reinterpret_cast<unsigned long>(leaf) + rand() % 4096;
  const auto in_noise = reinterpret_cast<unsigned long>(noise + 2048);
  const double end = seconds(CLOCK_THREAD_CPUTIME_ID) + 0.6;
  while (seconds(CLOCK_THREAD_CPUTIME_ID) < end) {
    for (unsigned long address : {0ul, 4095ul, 1ul << 47, ~7ul, in_noise, in_noise + 3}) {
      with_stack_pointer(address, 1000000);
      with_bad_unwind_data(address, 500000);
    }
  }
}

FRAME void for_ever() {
  for (;;) work(1);
}

// The thread that exits has a small stack.
FRAME void exit_among_threads() {
  for (int count = 0; count < 3; ++count) std::thread(for_ever).detach();
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 64 << 10);
  pthread_t thread;
  const auto leave = [](void*) -> void* {
    leaf();
    std::exit(7);
  };
  CHECK(pthread_create(&thread, &small, leave, nullptr) == 0);
  pthread_join(thread, nullptr);
}

FRAME void main_thread_leaves() {
  std::printf("still buffered");
  std::thread(leaf).detach();
  pthread_exit(nullptr);
}

// Much of /proc/self is closed to such a process, unless it is root's.
FRAME void private_main_thread_leaves() {
  CHECK(chmod(".", 0777) == 0 && (geteuid() != 0 || seteuid(65534) == 0));
  CHECK(prctl(PR_SET_DUMPABLE, 0) == 0);
  main_thread_leaves();
}

FRAME void no_timers() {
  const rlimit none = {0, 0};
  CHECK(setrlimit(RLIMIT_SIGPENDING, &none) == 0);
  std::thread(leaf).join();
}

// Starts again, as in a container whose rules forbid process_vm_readv.
FRAME void confined() {
  sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                         BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 0, 1),
                         BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
                         BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  const sock_fprog filter = {4, rules};
  CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
  execl("/proc/self/exe", "guest", "own_timers", nullptr);
  CHECK(false);
}

FRAME void brief_threads() {
  for (int count = 0; count < 500; ++count) std::thread([] { work(0.001); }).join();
}

int main(int, char** argv) {
  return run_scenario(argv, {{"own_timers", own_timers},
                             {"take_signals", take_signals},
                             {"reset_signals", reset_signals},
                             {"system_calls", system_calls},
                             {"descriptors", descriptors},
                             {"blocked_signals", blocked_signals},
                             {"waits_for_signals", waits_for_signals},
                             {"exec_with_signal_pending", exec_with_signal_pending},
                             {"full_stack", full_stack},
                             {"small_signal_stacks", small_signal_stacks},
                             {"unseen_signal_stacks", unseen_signal_stacks},
                             {"handler_on_small_stack", handler_on_small_stack},
                             {"fibre", fibre},
                             {"leave_abruptly", leave_abruptly},
                             {"wild_stacks", wild_stacks},
                             {"exit_among_threads", exit_among_threads},
                             {"main_thread_leaves", main_thread_leaves},
                             {"private_main_thread_leaves", private_main_thread_leaves},
                             {"no_timers", no_timers},
                             {"confined", confined},
                             {"brief_threads", brief_threads}});
}
