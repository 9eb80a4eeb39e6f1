// What the sampled programs have in common. Work is measured in the thread's CPU time, so a busy
// machine does not change it.
#pragma once

#include <time.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <initializer_list>

// A function with a frame of its own and a plain name.
#define FRAME extern "C" [[gnu::noinline]]

#define CHECK(condition)                                                 \
  do {                                                                   \
    if (!(condition)) {                                                  \
      std::fprintf(stderr, "line %d fails: %s\n", __LINE__, #condition); \
      std::_Exit(1);                                                     \
    }                                                                    \
  } while (false)

inline double seconds(clockid_t clock) {
  timespec time;
  clock_gettime(clock, &time);
  return time.tv_sec + time.tv_nsec / 1e9;
}

// Reads the clock only a few times. Each reading lets a busy kernel switch threads between its
// ticks, and only a tick can fire a CPU timer.
[[gnu::always_inline]] inline void work(double cpu_seconds) {
  const double start = seconds(CLOCK_THREAD_CPUTIME_ID);
  for (long steps = 200000, done = 0;;) {
    for (long step = 0; step < steps; ++step) asm volatile("");  // the hot line
    done += steps;
    const double used = seconds(CLOCK_THREAD_CPUTIME_ID) - start;
    if (used >= cpu_seconds) return;
    const double half_of_the_rest = done * (cpu_seconds - used) / (used + 1e-6) / 2;
    steps = 200000 + (half_of_the_rest < 10.0 * done ? half_of_the_rest : 10.0 * done);
  }
}

// After a call, keeps it from becoming a jump.
[[gnu::always_inline]] inline void stay() { asm volatile("" ::: "memory"); }

struct Scenario {
  const char* name;
  void (*run)();
};

// What follows the scenario's name on the command line.
inline char** arguments;

[[gnu::always_inline]] inline int run_scenario(char** argv, std::initializer_list<Scenario> all) {
  arguments = argv + 2;
  // The sampler starts beside the program, and on a busy machine late.
  const timespec start_up = {0, 100000000};
  nanosleep(&start_up, nullptr);
  for (const Scenario& scenario : all) {
    if (argv[1] && std::strcmp(argv[1], scenario.name) == 0) {
      scenario.run();
      return 0;
    }
  }
  return 2;
}
