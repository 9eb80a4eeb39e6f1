// Prints the CPU time that the process uses beyond one thread's computing, as a share of that.
// usage: overhead SECONDS DEPTH WAITING_THREADS bare|none
//
// The thread reads the clock in a tight loop, and the time without gaps is its computing. Unlike
// the run time of a fixed job, that does not depend on the speed of the processor, which varies by
// more than is measured.
#include <signal.h>
#include <unistd.h>

#include <thread>

#include "work.h"

static double duration;

FRAME double lost_seconds(int depth) {
  if (depth > 0) {
    const double lost = lost_seconds(depth - 1);
    stay();
    return lost;
  }
  constexpr double shortest_gap = 0.5e-6;
  const double cpu_before = seconds(CLOCK_PROCESS_CPUTIME_ID);
  double useful = 0, before = seconds(CLOCK_MONOTONIC);
  while (useful < duration) {
    const double now = seconds(CLOCK_MONOTONIC);
    if (now - before < shortest_gap) useful += now - before;
    before = now;
  }
  return seconds(CLOCK_PROCESS_CPUTIME_ID) - cpu_before - useful;
}

// The least that any sampler costs: the same timer, and a handler that does nothing.
static void start_bare_timer() {
  signal(SIGPROF, [](int) {});
  sigevent event = {};
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = SIGPROF;
  timer_t timer;
  const itimerspec times = {{0, 1000000000 / 250}, {0, 1000000000 / 250}};
  CHECK(timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer) == 0);
  CHECK(timer_settime(timer, 0, &times, nullptr) == 0);
}

// overhead.py calls this too.
extern "C" double lost_share(double useful_seconds, int depth) {
  duration = useful_seconds;
  work(0.1);
  return lost_seconds(depth) / duration;
}

int main(int argc, char** argv) {
  CHECK(argc == 5);
  for (int count = std::atoi(argv[3]); count > 0; --count) std::thread(pause).detach();
  if (std::strcmp(argv[4], "bare") == 0) start_bare_timer();
  std::printf("%f\n", lost_share(std::atof(argv[1]), std::atoi(argv[2])));
}
