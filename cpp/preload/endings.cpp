// Replaces the C library's functions that end a program without its exit handlers.
#include <alloca.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <climits>
#include <cstdarg>
#include <cstdlib>

#include "flush_thread.h"
#include "lookup.h"

using rocprof::preload::Event;
using rocprof::preload::has_flush_thread;
using rocprof::preload::notify;

namespace {

using Strings = char* const*;

// The C library's functions, or those of a library that is preloaded after this one.
struct {
  void (*exit)(int);
  int (*execv)(const char*, Strings);
  int (*execvp)(const char*, Strings);
  int (*execve)(const char*, Strings, Strings);
  int (*execvpe)(const char*, Strings, Strings);
  int (*fexecve)(int, Strings, Strings);
  int (*execveat)(int, const char*, Strings, Strings, int);
} next;

template <class Function>
void find(Function& function, const char* name) {
  function = reinterpret_cast<Function>(rocprof::preload::find_next(name));
}

// This runs at load, because dlsym is safe neither in a signal handler nor after `vfork`. Another
// library's constructor may need the functions even earlier.
[[gnu::constructor]] void find_all() {
  if (next.exit) return;
  // glibc has had execveat only since 2.34. A later dlsym that succeeds clears the error.
  find(next.execveat, "execveat");
  find(next.execv, "execv");
  find(next.execvp, "execvp");
  find(next.execve, "execve");
  find(next.execvpe, "execvpe");
  find(next.fexecve, "fexecve");
  find(next.exit, "_exit");
}

// `path` is the file that `exec` will run, or null if that is not known.
template <class Exec>
int flush_and_exec(const char* path, Exec exec) {
  find_all();
  // Python and the shells try each folder of PATH in turn, and those failures need no flush.
  if (!has_flush_thread() || (path && access(path, F_OK) != 0 && errno == ENOENT)) return exec();
  notify(Event::Exec);
  const int result = exec();
  notify(Event::ExecFailed);
  return result;
}

// Calls `exec` with the arguments up to the null one, and leaves `rest` after that one.
template <class Exec>
int with_argv(const char* first, va_list& rest, Exec exec) {
  size_t count = 1;
  va_list counting;
  va_copy(counting, rest);
  for (const char* argument = first; argument; argument = va_arg(counting, const char*)) ++count;
  va_end(counting);
  // malloc is unsafe here.
  auto* argv = static_cast<char**>(alloca(count * sizeof(char*)));
  argv[0] = const_cast<char*>(first);
  for (size_t index = 1; index < count; ++index) argv[index] = va_arg(rest, char*);
  return exec(argv);
}

}  // namespace

extern "C" {

void _exit(int status) {
  find_all();
  // The first call would have ended the process at once, so its status is the one that counts.
  constexpr long kNone = LONG_MIN;
  static std::atomic<long> first_status{kNone};
  if (long first = kNone;
      has_flush_thread() && !first_status.compare_exchange_strong(first, status))
    status = first;
  notify(Event::Exit);
  next.exit(status);
  __builtin_unreachable();
}

void _Exit(int status) noexcept { _exit(status); }

int execv(const char* path, Strings argv) noexcept {
  return flush_and_exec(path, [&] { return next.execv(path, argv); });
}

int execvp(const char* name, Strings argv) noexcept {
  return flush_and_exec(nullptr, [&] { return next.execvp(name, argv); });
}

int execve(const char* path, Strings argv, Strings envp) noexcept {
  return flush_and_exec(path, [&] { return next.execve(path, argv, envp); });
}

int execvpe(const char* name, Strings argv, Strings envp) noexcept {
  return flush_and_exec(nullptr, [&] { return next.execvpe(name, argv, envp); });
}

int fexecve(int file, Strings argv, Strings envp) noexcept {
  return flush_and_exec(nullptr, [&] { return next.fexecve(file, argv, envp); });
}

int execveat(int folder, const char* path, Strings argv, Strings envp, int flags) noexcept {
  return flush_and_exec(nullptr, [&]() -> int {
    if (next.execveat) return next.execveat(folder, path, argv, envp, flags);
    return syscall(SYS_execveat, folder, path, argv, envp, flags);
  });
}

int execl(const char* path, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  const int result = with_argv(first, rest, [&](Strings argv) { return execv(path, argv); });
  va_end(rest);
  return result;
}

int execlp(const char* name, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  const int result = with_argv(first, rest, [&](Strings argv) { return execvp(name, argv); });
  va_end(rest);
  return result;
}

int execle(const char* path, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  const int result = with_argv(
      first, rest, [&](Strings argv) { return execve(path, argv, va_arg(rest, Strings)); });
  va_end(rest);
  return result;
}
}
