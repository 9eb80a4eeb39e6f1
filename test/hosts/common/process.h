// What the test programs ask of their own process.
#pragma once

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <iterator>
#include <string>

// Waits for a child, and returns its exit status or 128 plus its signal, as a shell does.
// Returns -1 if there is no such child.
inline int await_child(pid_t child) {
  int status = 0;
  if (waitpid(child, &status, 0) != child) return -1;
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

// Waits until a file has at least this many lines.
inline void await_lines(const std::string& path, long lines) {
  for (;; usleep(5000)) {
    std::ifstream file(path);
    if (std::count(std::istreambuf_iterator<char>(file), {}, '\n') >= lines) return;
  }
}

// Sets the soft limit on the size of files, and returns whether that succeeded.
inline bool limit_file_size(rlim_t bytes) {
  rlimit limit;
  getrlimit(RLIMIT_FSIZE, &limit);
  limit.rlim_cur = bytes;
  return setrlimit(RLIMIT_FSIZE, &limit) == 0;
}

// getrusage would give the peak of the process that started this one, if that is larger.
inline long peak_memory_kb() {
  std::ifstream status("/proc/self/status");
  long size = 0;
  for (std::string word; status >> word;)
    if (word == "VmHWM:") status >> size;
  return size;
}
