// Takes the place of the C library's functions that end a program without its exit handlers.
#include <alloca.h>
#include <dlfcn.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <climits>
#include <cstdarg>
#include <cstdlib>

#include "flush_thread.h"

using rocprof::preload::Event;
using rocprof::preload::has_flush_thread;
using rocprof::preload::notify;

namespace {

using Words = char* const*;

// The C library's functions, or those of a library that is preloaded after this one.
struct {
  void (*exit)(int);
  int (*execv)(const char*, Words);
  int (*execvp)(const char*, Words);
  int (*execve)(const char*, Words, Words);
  int (*execvpe)(const char*, Words, Words);
  int (*fexecve)(int, Words, Words);
  int (*execveat)(int, const char*, Words, Words, int);
} next;

template <class Function>
void find(Function& function, const char* name) {
  function = reinterpret_cast<Function>(dlsym(RTLD_NEXT, name));
}

// This runs at load, because dlsym is safe neither in a signal handler nor after `vfork`. Another
// library's constructor may need the functions even earlier.
[[gnu::constructor]] void find_next() {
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
int flush_and(const char* path, Exec exec) {
  find_next();
  // Python and the shells try each folder of PATH in turn, and those failures need no flush.
  if (!has_flush_thread() || (path && access(path, F_OK) != 0 && errno == ENOENT)) return exec();
  notify(Event::Exec);
  const int result = exec();
  notify(Event::ExecFailed);
  return result;
}

// Calls `exec` with the arguments up to the null one, and leaves `rest` after that one.
template <class Exec>
int with_words(const char* first, va_list& rest, Exec exec) {
  size_t count = 1;
  va_list counting;
  va_copy(counting, rest);
  for (const char* word = first; word; word = va_arg(counting, const char*)) ++count;
  va_end(counting);
  // malloc is unsafe here.
  auto* words = static_cast<char**>(alloca(count * sizeof(char*)));
  words[0] = const_cast<char*>(first);
  for (size_t place = 1; place < count; ++place) words[place] = va_arg(rest, char*);
  return exec(words);
}

}  // namespace

extern "C" {

void _exit(int status) {
  find_next();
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

int execv(const char* path, Words words) noexcept {
  return flush_and(path, [&] { return next.execv(path, words); });
}

int execvp(const char* name, Words words) noexcept {
  return flush_and(nullptr, [&] { return next.execvp(name, words); });
}

int execve(const char* path, Words words, Words variables) noexcept {
  return flush_and(path, [&] { return next.execve(path, words, variables); });
}

int execvpe(const char* name, Words words, Words variables) noexcept {
  return flush_and(nullptr, [&] { return next.execvpe(name, words, variables); });
}

int fexecve(int file, Words words, Words variables) noexcept {
  return flush_and(nullptr, [&] { return next.fexecve(file, words, variables); });
}

int execveat(int folder, const char* path, Words words, Words variables, int flags) noexcept {
  return flush_and(nullptr, [&]() -> int {
    if (next.execveat) return next.execveat(folder, path, words, variables, flags);
    return syscall(SYS_execveat, folder, path, words, variables, flags);
  });
}

int execl(const char* path, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  const int result = with_words(first, rest, [&](Words words) { return execv(path, words); });
  va_end(rest);
  return result;
}

int execlp(const char* name, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  const int result = with_words(first, rest, [&](Words words) { return execvp(name, words); });
  va_end(rest);
  return result;
}

int execle(const char* path, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  const int result = with_words(
      first, rest, [&](Words words) { return execve(path, words, va_arg(rest, Words)); });
  va_end(rest);
  return result;
}
}
