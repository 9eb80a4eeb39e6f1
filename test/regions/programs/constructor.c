/* A library whose constructor waits for a thread that marks a region, as a parallel loop would. */
#include <pthread.h>
#include <rocprof-tool/regions.h>
#include <unistd.h>

static void* mark(void* name) {
  rocprof_regions_push(rocprof_regions_category("user"), name);
  rocprof_regions_pop(rocprof_regions_category("user"), name);
  return NULL;
}

__attribute__((constructor)) static void at_load(void) {
  pthread_t thread;
  alarm(60); /* Ends a deadlock. */
  pthread_create(&thread, NULL, mark, "worker");
  pthread_join(thread, NULL);
  mark("loader");
}
