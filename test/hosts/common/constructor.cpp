// Calls the function at the address CONSTRUCTOR as it is loaded, and so under the loader's lock.
#include <cstdlib>

[[gnu::constructor]] static void construct() {
  reinterpret_cast<void (*)()>(strtoull(getenv("CONSTRUCTOR"), nullptr, 10))();
}
