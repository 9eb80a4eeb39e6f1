// The tool keeps each API's calls in a list of buffers, and removes a buffer once it is flushed.
// If a flush finds the last buffer exactly full, that one stays in the list. The next flush then
// delivers its old calls again in place of the new ones, and frees their strings a second time.
// With periodic flushes, any long trace meets this sooner or later.
//
// No interface reaches the list, so we find it in the tool's data, and take the buffer out while
// its last call is delivered. The tool holds the list's lock then.
#include "tracer_buffers.h"

#include <roctracer_plugin.h>

#include <array>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <string_view>
#include <thread>
#include <utility>

#include "loaded_object.h"

namespace rocprof::plugin {
namespace {

// A node of libstdc++'s list. In the list's head, `value` is the number of nodes.
struct Node {
  Node *next, *previous;
  uintptr_t value;
};

// The layout of the tool's object for one API. It is the same in every release since 5.3.
struct Buffers {
  const void* virtual_table;
  // This is a short std::string, which points to its own characters.
  const char* name;
  size_t name_length;
  char name_text[16];
  int priority;
  const void* next;
  std::function<void()> on_flush;
  uint64_t calls_per_buffer, flushed_calls;
  alignas(16) uint64_t written_calls;
  uintptr_t write_buffer, spare_buffer;
  std::optional<std::thread> worker;
  std::mutex worker_mutex;
  std::condition_variable worker_condition;
  std::mutex list_mutex;
  Node list;
};

struct Api {
  uint32_t domain;
  std::string_view name;
  Buffers* buffers;
  // The node that was taken out. The tool refers to its buffer until the next call is made.
  Node* retired;
};

std::array<Api, 3> apis{{{ACTIVITY_DOMAIN_HIP_API, "HIP API", nullptr, nullptr},
                         {ACTIVITY_DOMAIN_HSA_API, "HSA API", nullptr, nullptr},
                         {ACTIVITY_DOMAIN_ROCTX, "rocTX API", nullptr, nullptr}}};

Buffers* find(AddressRange data, std::string_view name) {
  const uintptr_t first = (data.begin + alignof(Buffers) - 1) & -alignof(Buffers);
  for (uintptr_t at = first; at + sizeof(Buffers) <= data.end; at += alignof(Buffers)) {
    auto* buffers = reinterpret_cast<Buffers*>(at);
    if (buffers->name == buffers->name_text && buffers->name_length == name.size() &&
        std::string_view(buffers->name_text, name.size()) == name)
      return buffers;
  }
  return nullptr;
}

// Whether `record` is the last call of a full buffer that is the only one in the list. This also
// checks the layout: with another, nothing is changed.
bool ends_last_buffer(const Buffers& buffers, uintptr_t record) {
  // Other threads add calls without the lock, but not to a full buffer.
  const uint64_t written = __atomic_load_n(&buffers.written_calls, __ATOMIC_RELAXED);
  const Node& list = buffers.list;
  return buffers.flushed_calls + 1 == written && buffers.calls_per_buffer != 0 &&
         written % buffers.calls_per_buffer == 0 && record >= buffers.write_buffer &&
         list.value == 1 && list.next == list.previous && list.next->next == &list &&
         list.next->value == buffers.write_buffer;
}

}  // namespace

void find_tracer_buffers() {
  const auto tool = find_loaded("libroctracer_tool.so");
  for (Api& api : apis) {
    api.buffers = tool ? find(tool->data, api.name) : nullptr;
    api.retired = nullptr;
  }
}

void retire_full_buffer(uint32_t domain, const void* record) {
  for (Api& api : apis) {
    if (api.domain != domain || !api.buffers) continue;
    if (Node* node = std::exchange(api.retired, nullptr)) {
      ::operator delete(reinterpret_cast<void*>(node->value));
      ::operator delete(node);
    }
    if (!ends_last_buffer(*api.buffers, reinterpret_cast<uintptr_t>(record))) return;
    Node& list = api.buffers->list;
    api.retired = list.next;
    list = {&list, &list, 0};
  }
}

}  // namespace rocprof::plugin
