// What the test programs ask of their own process.
#pragma once

#include <dlfcn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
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

// Carries out `sh:COMMAND`, or `LIBRARY:FUNCTION[:ARGUMENT]`, which calls a function that it finds
// as ctypes does. No library means the global scope. Returns false if there is no such function,
// or the command fails.
inline bool perform(const std::string& action) {
  const size_t first = action.find(':'), second = action.find(':', first + 1);
  const std::string library = action.substr(0, first);
  fflush(stdout);
  if (library == "sh") return system(action.c_str() + first + 1) == 0;
  const std::string name = action.substr(first + 1, second - first - 1);
  const std::string text = second == std::string::npos ? "0" : action.substr(second + 1);
  void* scope = library.empty() ? RTLD_DEFAULT : dlopen(library.c_str(), RTLD_LAZY);
  const auto function = reinterpret_cast<int (*)(uintptr_t)>(dlsym(scope, name.c_str()));
  if (function) function(isdigit(text[0]) ? std::stoull(text) : uintptr_t(text.c_str()));
  return function;
}

// Sets the soft limit on the size of files, and returns whether that succeeded.
inline bool limit_file_size(rlim_t bytes) {
  rlimit limit;
  getrlimit(RLIMIT_FSIZE, &limit);
  limit.rlim_cur = bytes;
  return setrlimit(RLIMIT_FSIZE, &limit) == 0;
}

// One of the sizes in /proc/self/status.
inline long memory_kb(const char* label) {
  std::ifstream status("/proc/self/status");
  long size = 0;
  for (std::string word; status >> word;)
    if (word == label) status >> size;
  return size;
}

// getrusage would give the peak of the process that started this one, if that is larger.
inline long peak_memory_kb() { return memory_kb("VmHWM:"); }
