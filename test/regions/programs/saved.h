/* Lets a test end its program once all is on disk, however busy the machine is. */
#pragma once

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* Waits until the journal with this extension has grown three times. The second time comes from a
 * flush that began after this call. */
static inline void await_saved(const char* extension) {
  char path[64];
  snprintf(path, sizeof path, "out/unfinished-%d.%s", (int)getpid(), extension);
  alarm(60); /* Ends the program if the journal never grows. */
  struct stat about;
  for (off_t size = 0, changes = 0; changes < 4; usleep(1000)) {
    if (stat(path, &about) == 0 && about.st_size != size) size = about.st_size, ++changes;
  }
  alarm(0);
}
