// The C++ header, and regions in the destructors that run as threads and the process end.

#include <rocprof-tool/regions.hpp>
#include <stdexcept>
#include <thread>

using rocprof::regions::annotation;
using rocprof::regions::Region;

namespace {

struct MarksItsEnd {
  const char* name;
  ~MarksItsEnd() { Region region(name); }
};

MarksItsEnd older_than_the_library{"static destructor"};

int throwing_hook(const char*) { throw std::runtime_error("from the program's own hook"); }

}  // namespace

int main() {
  Region whole("main");
  auto* io = rocprof_regions_category("io");
  try {
    Region step("step " + std::to_string(1), io,
                {annotation("n", -4), annotation("size", sizeof(int)), annotation("x", 1.5),
                 annotation("short", short{-2}), annotation("file", std::string("a.h5")),
                 annotation("mode", "w"), annotation("ok", true)});
    omnitrace_user_callbacks_t table = OMNITRACE_USER_CALLBACKS_INIT;
    table.progress = throwing_hook;
    omnitrace_user_configure(OMNITRACE_USER_UNION_CONFIG, table, nullptr);
    omnitrace_user_progress("throws");
  } catch (const std::runtime_error&) {
    Region caught("caught");
  }
  {
    rocprof_regions_set_enabled(io, false);
    Region unseen("main", io);
    rocprof_regions_set_enabled(io, true);
  }
  std::thread([] {
    thread_local MarksItsEnd local{"thread-local destructor"};
    Region work("work");
  }).join();
}
