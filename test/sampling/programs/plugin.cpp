// A library for dlopen. NAME is the function that does its work.
#include "work.h"

FRAME [[gnu::visibility("hidden")]] void NAME(double cpu_seconds) { work(cpu_seconds); }

FRAME void plugin_entry(double cpu_seconds) {
  NAME(cpu_seconds);
  stay();
}
