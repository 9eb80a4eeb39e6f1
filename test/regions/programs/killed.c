/* Ends 100 regions, waits until they are on disk, and dies of SIGTERM. */
#define _GNU_SOURCE
#include <omnitrace/user.h>
#include <signal.h>

#include "saved.h"

int main(void) {
  for (int i = 0; i < 100; ++i) {
    omnitrace_user_push_region("step");
    omnitrace_user_pop_region("step");
  }
  await_saved("regions");
  raise(SIGTERM);
}
