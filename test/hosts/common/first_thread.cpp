// When preloaded, refuses the first thread that the process asks for.
#include <dlfcn.h>

#include <cerrno>

extern "C" int pthread_create(void* thread, void* attributes, void* start, void* argument) {
  static int count;
  if (__atomic_fetch_add(&count, 1, __ATOMIC_SEQ_CST) == 0) return EAGAIN;
  const auto real = reinterpret_cast<decltype(&pthread_create)>(dlsym(RTLD_NEXT, __func__));
  return real(thread, attributes, start, argument);
}
