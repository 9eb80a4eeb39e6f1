// Its arguments are the phases `early`, `middle` and `late`, and actions for `perform`. Each phase
// has a region, samples and MPI calls that no other phase has.
#include <pthread.h>

#include <ctime>

#include "process.h"

extern "C" int MPI_Barrier(int);

[[gnu::always_inline]] inline void work(const std::string& name, int barriers) {
  perform(":omnitrace_user_push_region:region_" + name);
  while (barriers-- > 0) MPI_Barrier(0);
  perform(":omnitrace_user_pop_region:region_" + name);
  for (const clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 12;)
    for (volatile int step = 0; step < 100'000; ++step) continue;
}

extern "C" {
void spin_early() { work("early", 1); }
void spin_middle() { work("middle", 2); }
void spin_late() { work("late", 4); }
}

int main(int, char** words) {
  while (*++words) {
    const std::string word = *words;
    if (word == "early") {
      spin_early();
    } else if (word == "middle") {
      spin_middle();
    } else if (word == "late") {
      spin_late();
    } else if (word == "fork") {
      if (const pid_t child = fork()) return await_child(child);
    } else if (word == "pthread_exit") {
      pthread_exit(nullptr);
    } else if (!perform(word)) {
      return 1;
    }
  }
}
