// The ways a profiled process can end.
#pragma once

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <functional>
#include <future>
#include <string>
#include <thread>

// Registers an exit handler and returns the place for its work, which can be filled in later.
// Called before the runtime starts, it runs after the handlers of any tool that the runtime loads.
// A forked child skips the work, because it has no queues.
inline std::function<void()>& reserve_exit_handler() {
  static auto* work = new std::function<void()>;
  static const pid_t owner = getpid();
  atexit([] {
    if (*work && getpid() == owner) (*work)();
  });
  return *work;
}

// A lingering thread waits after this many dispatches, which bounds what a tool has to hold.
constexpr unsigned kLingerBatch = 8;

// Calls `dispatch(i)` for ever on a detached thread, and returns after the first call. `i` wraps,
// so that a grid size derived from it stays small.
inline void linger(std::function<void(unsigned)> dispatch) {
  constexpr unsigned kPeriod = 1000;
  std::promise<void> started;
  const std::future<void> first = started.get_future();
  std::thread([dispatch = std::move(dispatch), started = std::move(started)]() mutable {
    dispatch(0);
    started.set_value();
    for (unsigned i = 1;; i = (i + 1) % kPeriod) dispatch(i);
  }).detach();
  first.wait();
}

// Forks a child that calls exit() at once. A child still alive after 5 s dies of SIGALRM.
inline void fork_and_exit() {
  fflush(stdout);
  const pid_t child = fork();
  if (child == 0) {
    alarm(5);
    exit(0);
  }
  int status = 0;
  waitpid(child, &status, 0);
  if (WIFSIGNALED(status))
    printf("child killed by signal %d\n", WTERMSIG(status));
  else
    printf("child exited with %d\n", WEXITSTATUS(status));
}

// Returns only for "return" and "fork".
inline void end_process(const std::string& how) {
  if (how == "exit")
    exit(0);
  else if (how == "_exit")
    _exit(0);
  else if (how == "abort")
    abort();
  else if (how == "sigterm")
    raise(SIGTERM);
  else if (how == "sigkill")
    raise(SIGKILL);
  else if (how == "fork")
    fork_and_exit();
  else if (how != "return") {
    fprintf(stderr, "end= takes return, exit, _exit, abort, sigterm, sigkill or fork\n");
    exit(2);
  }
}
