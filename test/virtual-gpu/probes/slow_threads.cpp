// When preloaded, it delays ROCm's threads at random, as a busy machine does now and then.
#include <dlfcn.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <ctime>

namespace {

// ROCm's threads keep the program's name, while ours and the virtual GPU's have their own.
bool is_rocms_thread() {
  char name[16];
  prctl(PR_GET_NAME, name);
  return gettid() != getpid() && strncmp(name, program_invocation_short_name, sizeof name - 1) == 0;
}

}  // namespace

extern "C" int pthread_mutex_unlock(pthread_mutex_t* mutex) noexcept {
  static const auto unlock =
      reinterpret_cast<int (*)(pthread_mutex_t*)>(dlsym(RTLD_NEXT, "pthread_mutex_unlock"));
  const int status = unlock(mutex);
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  if (now.tv_nsec / 7 % 2 && is_rocms_thread()) usleep(now.tv_nsec / 13 % 6000);
  return status;
}
