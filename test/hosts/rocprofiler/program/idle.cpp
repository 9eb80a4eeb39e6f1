#include "idle.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <string>
#include <thread>

namespace sim {
namespace {

// A thread that has slept this often, and is in a timed sleep again, is polling and has no work.
constexpr uint64_t kPolls = 4;

struct ThreadState {
  bool is_asleep = false, is_in_timed_sleep = false;
  uint64_t sleeps = 0;
};

std::map<std::string, ThreadState> other_threads() {
  std::map<std::string, ThreadState> threads;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    if (task.path().filename() == std::to_string(gettid())) continue;
    ThreadState& state = threads[task.path().filename()];
    std::ifstream status(task.path() / "status");
    for (std::string word; status >> word;) {
      if (word == "State:") state.is_asleep = status >> word && word == "S";
      if (word == "voluntary_ctxt_switches:") status >> state.sleeps;
    }
    long call = 0;
    std::ifstream(task.path() / "syscall") >> call;
    state.is_in_timed_sleep = call == SYS_clock_nanosleep;
  }
  return threads;
}

}  // namespace

void await_idle_threads() {
  auto first = other_threads(), before = first;
  for (bool is_idle = false; !is_idle;) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    const auto now = other_threads();
    is_idle = true;
    for (const auto& [id, state] : now) {
      const bool stayed_asleep = before[id].is_asleep && state.is_asleep &&
                                 before[id].sleeps == state.sleeps && !state.is_in_timed_sleep;
      const bool polls = state.is_in_timed_sleep && state.sleeps >= first[id].sleeps + kPolls;
      is_idle &= stayed_asleep || polls;
    }
    before = now;
  }
}

}  // namespace sim
