/* Opens each library named, pushes a region through it, closes it, and opens it again to pop. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

static int call(const char* path, const char* function) {
  char symbol[64];
  sprintf(symbol, "%s_user_%s", strstr(path, "libomnitrace") ? "omnitrace" : "rocprofsys",
          function);
  void* library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (!library) return puts(dlerror()), 1;
  int (*mark)(const char*);
  *(void**)&mark = dlsym(library, symbol);
  return mark(strrchr(path, '/') + 1) | dlclose(library);
}

int main(int count, char** paths) {
  int status = 0;
  for (int index = 1; index < count; ++index) status |= call(paths[index], "push_region");
  for (int index = count - 1; index > 0; --index) status |= call(paths[index], "pop_region");
  return status;
}
