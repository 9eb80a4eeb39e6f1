// Stands in for rocprofiler-sdk: its clients, their contexts and the callback services.
#include "sdk.h"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <optional>
#include <set>
#include <sstream>

namespace stand_in {
namespace {

using Configure = decltype(&rocprofiler_configure);
using Phase = rocprofiler_callback_phase_t;
using Symbol = rocprofiler_callback_tracing_code_object_kernel_symbol_register_data_t;

constexpr Phase kNone = ROCPROFILER_CALLBACK_PHASE_NONE, kEnter = ROCPROFILER_CALLBACK_PHASE_ENTER,
                kExit = ROCPROFILER_CALLBACK_PHASE_EXIT;
constexpr uint64_t kFirstContext = 9000;
// With so many dispatches waiting for the counters' thread, the handler thread does its work too.
constexpr size_t kCounterBacklog = 128;

struct Service {
  std::set<int32_t> operations;
  rocprofiler_callback_tracing_cb_t callback;
  void* data;

  bool wants(int32_t operation) const { return operations.empty() || operations.count(operation); }
};

struct Counting {
  rocprofiler_dispatch_counting_service_cb_t choose;
  void* choose_data;
  rocprofiler_dispatch_counting_record_cb_t deliver;
  void* deliver_data;
};

struct Context {
  std::map<Kind, Service> services;
  std::optional<Counting> counting;
  std::atomic<bool> is_active{false};
};

// Each is 0 before, -1 during and 1 after.
std::atomic<int> initialized, finalized;
Configure forced;
auto& clients = *new std::vector<rocprofiler_tool_configure_result_t>;
auto& contexts = *new std::deque<Context>;
Worker* counter_thread;

auto& symbols_mutex = *new std::mutex;
auto& symbols = *new std::deque<Symbol>;
std::atomic<uint64_t> correlations, dispatches, in_flight;

// The copies in flight, laid out as in the sdk: a client may have to find and lower the signal.
struct alignas(64) Signal {
  int64_t kind = 1;
  std::atomic<int64_t> value{0};
};
struct {
  // In the sdk, a hash table comes earlier and looks like a signal with one copy.
  Signal lookalike{1, {1}};
  struct {
    Signal* buckets;
    int64_t count;
  } table{&lookalike, 1};

  Signal* signal = new Signal;
  std::atomic<int64_t> count{0};

  void add(int64_t more) { count += more, signal->value += more; }
} copies;

// The innermost traced call of this thread.
thread_local rocprofiler_correlation_id_t current;

Context* find_context(rocprofiler_context_id_t id) {
  return id - kFirstContext < contexts.size() ? &contexts[id - kFirstContext] : nullptr;
}

// The contexts that are active as something begins. They hear all of it, even if they stop.
class Listeners {
 public:
  Listeners(Kind kind, int32_t operation) {
    record_.kind = kind;
    record_.thread_id = gettid();
    for (size_t at = 0; at < contexts.size(); ++at) {
      const auto found = contexts[at].services.find(kind);
      if (!contexts[at].is_active || found == contexts[at].services.end()) continue;
      if (operation == kAny || found->second.wants(operation))
        all_.push_back({kFirstContext + at, &found->second, 0});
    }
  }

  static constexpr int32_t kAny = -1;

  bool empty() const { return all_.empty(); }
  rocprofiler_correlation_id_t& correlation() { return record_.correlation_id; }

  void tell_all(int32_t operation, Phase phase, void* payload) {
    tell(operation, phase, payload, true);
  }

  void tell(int32_t operation, Phase phase, void* payload, bool to_all = false) {
    auto record = record_;
    record.operation = operation, record.phase = phase, record.payload = payload;
    for (Listener& listener : all_) {
      if (!to_all && !listener.service->wants(operation)) continue;
      record.context_id = listener.context;
      listener.service->callback(record, &listener.user_data, listener.service->data);
    }
  }

 private:
  struct Listener {
    rocprofiler_context_id_t context;
    const Service* service;
    rocprofiler_user_data_t user_data;
  };
  std::vector<Listener> all_;
  rocprofiler_callback_tracing_record_t record_{};
};

// Work belongs to the innermost traced call, and has an id of its own outside any.
rocprofiler_correlation_id_t correlation_of_work() {
  return current.internal ? current : rocprofiler_correlation_id_t{++correlations, 0, 0};
}

void tell_of_symbol(Symbol symbol, Phase phase) {
  constexpr int32_t operation = ROCPROFILER_CODE_OBJECT_DEVICE_KERNEL_SYMBOL_REGISTER;
  Listeners listeners(ROCPROFILER_CALLBACK_TRACING_CODE_OBJECT, operation);
  listeners.tell(operation, phase, &symbol);
  // sdk 1.0 also reports the kernel's function on the host, which nobody has asked for.
  uint64_t host_symbol[14] = {sizeof host_symbol, 1, symbol.kernel_id};
  if (phase == kEnter) listeners.tell_all(operation + 1, phase, host_symbol);
}

void await_work() {
  const uint64_t deadline_ns = now_ns() + 30'000'000'000;
  while (copies.signal->value > 0 && now_ns() < deadline_ns) usleep(200);
  if (copies.signal->value > 0) fputs("rocprofiler-sdk timed out after 30 seconds\n", stderr);
  while (in_flight) usleep(200);
}

// As in the sdk, this waits for ever for a kernel that never ends. A forked child also waits
// for its parent's kernels, and for the counters' thread.
void finalize() {
  if (int before = 0; !finalized.compare_exchange_strong(before, -1)) return;
  await_work();
  for (const Symbol& symbol : (std::lock_guard(symbols_mutex), std::deque(symbols)))
    tell_of_symbol(symbol, kExit);
  for (Context& context : contexts) context.is_active = false;
  if (counter_thread) counter_thread->drain();
  await_work();
  for (const auto& client : clients)
    if (client.finalize) client.finalize(client.tool_data);
  finalized = 1;
}

std::vector<Configure> find_clients() {
  std::vector<Configure> found;
  const auto add = [&](void* symbol) {
    const auto configure = reinterpret_cast<Configure>(symbol);
    if (symbol && !std::count(found.begin(), found.end(), configure)) found.push_back(configure);
  };
  add(reinterpret_cast<void*>(forced));
  const char* list = getenv("ROCP_TOOL_LIBRARIES");
  std::istringstream paths(list ? list : "");
  // sdk 1.0 loses what follows the last colon of a list.
  for (std::string path; getline(paths, path, ':') && !(paths.eof() && strchr(list, ':'));) {
    if (path.empty()) continue;
    void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
    if (!library) fprintf(stderr, "%s\n", dlerror()), abort();
    add(dlsym(library, "rocprofiler_configure"));
  }
  add(dlsym(RTLD_DEFAULT, "rocprofiler_configure"));
  return found;
}

void initialize_clients() {
  if (int before = 0; !initialized.compare_exchange_strong(before, -1)) return;
  atexit(finalize);
  uint32_t priority = 0;
  for (const Configure configure : find_clients()) {
    auto* id = new rocprofiler_client_id_t{sizeof(rocprofiler_client_id_t), nullptr, priority};
    if (const auto* result = configure(10000, "1.0.0", priority++, id)) clients.push_back(*result);
  }
  for (const auto& client : clients)
    if (client.initialize)
      client.initialize([](rocprofiler_client_id_t) { finalize(); }, client.tool_data);
  initialized = 1;
}

// Asks the client which counters it wants, and returns what delivers them.
OnComplete start_counting(rocprofiler_dispatch_counting_service_data_t data) {
  for (const Context& context : contexts) {
    if (!context.counting || !context.is_active) continue;
    const Counting counting = *context.counting;
    rocprofiler_counter_config_id_t id = 0;
    rocprofiler_user_data_t user_data = 0;
    counting.choose(data, &id, &user_data, counting.choose_data);
    if (!id) break;
    return [=, config = find_config(id)](uint64_t begin_ns, uint64_t end_ns) mutable {
      data.start_timestamp = begin_ns, data.end_timestamp = end_ns;
      const auto deliver = [=] {
        auto records = read_counters(*config, data.dispatch_info);
        counting.deliver(data, records.data(), records.size(), user_data, counting.deliver_data);
      };
      counter_thread->backlog() < kCounterBacklog ? counter_thread->post(deliver) : deliver();
    };
  }
  return nullptr;
}

class Sdk final : public Interceptor {
  std::function<void(uint64_t)> enter(const char* name, const void* arguments) override {
    if (finalized) return nullptr;
    const Function& function = function_named(name);
    Listeners listeners(function.kind, function.operation);
    if (listeners.empty()) return nullptr;
    const size_t size = function.payload_bytes(), result_at = size - function.result_bytes();
    std::vector<uint64_t> payload(size / sizeof(uint64_t));
    payload[0] = size;
    memcpy(&payload[1], arguments, result_at - kSdkArgumentsOffset);
    const auto outer = current;
    listeners.correlation() = current = {++correlations, 0, outer.internal};
    listeners.tell(function.operation, kEnter, payload.data());
    return [=, &function](uint64_t result) mutable {
      payload[result_at / sizeof(uint64_t)] = result;
      listeners.tell(function.operation, kExit, payload.data());
      current = outer;
    };
  }

  void load(Kernel& kernel) override {
    if (finalized) return;
    std::unique_lock lock(symbols_mutex);
    kernel.id = symbols.size() + 1;
    const Symbol symbol = symbols.emplace_back(Symbol{
        sizeof(Symbol), kernel.id, 1, strdup((kernel.name + ".kd").c_str()), kernel.object(), {}});
    lock.unlock();
    tell_of_symbol(symbol, kEnter);
  }

  OnComplete dispatch(const Kernel& kernel, rocprofiler_kernel_dispatch_info_t info) override {
    Listeners listeners(ROCPROFILER_CALLBACK_TRACING_KERNEL_DISPATCH, Listeners::kAny);
    const auto counts = [](const Context& context) {
      return context.counting && context.is_active;
    };
    if (finalized > 0) return nullptr;
    if (listeners.empty() && std::none_of(contexts.begin(), contexts.end(), counts)) return nullptr;
    ++in_flight;
    listeners.correlation() = correlation_of_work();
    info.size = offsetof(rocprofiler_kernel_dispatch_info_t, reserved_padding);
    info.agent_id = kFirstAgent + kernel.node;
    info.kernel_id = kernel.id;
    info.dispatch_id = ++dispatches;
    rocprofiler_callback_tracing_kernel_dispatch_data_t data{sizeof data, 0, 0, info};
    listeners.tell(ROCPROFILER_KERNEL_DISPATCH_ENQUEUE, kEnter, &data);
    const OnComplete counted = start_counting({sizeof(rocprofiler_dispatch_counting_service_data_t),
                                               {listeners.correlation().internal, 0},
                                               0,
                                               0,
                                               info});
    // The completion has the user data as the entry left it, and not as the exit does.
    const OnComplete complete = [=](uint64_t begin_ns, uint64_t end_ns) mutable {
      if (finalized > 0) return;
      data.start_timestamp = begin_ns, data.end_timestamp = end_ns;
      listeners.tell(ROCPROFILER_KERNEL_DISPATCH_COMPLETE, kNone, &data);
      if (counted) counted(begin_ns, end_ns);
      --in_flight;
    };
    listeners.tell(ROCPROFILER_KERNEL_DISPATCH_ENQUEUE, kExit, &data);
    return complete;
  }

  OnComplete copy(uint32_t to, uint32_t from, uint64_t bytes) override {
    const int32_t direction = ROCPROFILER_MEMORY_COPY_HOST_TO_HOST + (to != 0) + 2 * (from != 0);
    Listeners listeners(ROCPROFILER_CALLBACK_TRACING_MEMORY_COPY, direction);
    if (listeners.empty()) return nullptr;
    copies.add(1);
    listeners.correlation() = correlation_of_work();
    rocprofiler_callback_tracing_memory_copy_data_t data{
        sizeof data, 0, 0, kFirstAgent + to, kFirstAgent + from, bytes, 0, 0};
    listeners.tell(direction, kEnter, &data);
    return [=](uint64_t begin_ns, uint64_t end_ns) mutable {
      data.start_timestamp = begin_ns, data.end_timestamp = end_ns;
      if (finalized <= 0) listeners.tell(direction, kExit, &data);
      copies.add(-1);
    };
  }
};

}  // namespace
}  // namespace stand_in

using namespace stand_in;

extern "C" {

// As in the sdk, the wrappers are in place before the clients hear of the runtime.
int rocprofiler_set_api_table(const char* name, uint64_t, uint64_t, void** tables, uint64_t) {
  static Sdk sdk;
  static std::once_flag once;
  std::call_once(once, initialize_clients);
  *static_cast<Table*>(tables[0]) = &sdk;
  constexpr const char* kRuntimes[] = {"", "hsa", "hip", "roctx", "rccl"};
  static std::atomic<uint64_t> instances[std::size(kRuntimes)];
  for (int32_t runtime = 1; runtime < int32_t(std::size(kRuntimes)); ++runtime) {
    if (strcmp(name, kRuntimes[runtime])) continue;
    // sdk 1.0 does not survive a second start of ROCr.
    if (runtime == ROCPROFILER_RUNTIME_INITIALIZATION_HSA && instances[runtime]) abort();
    uint64_t payload[] = {3 * sizeof(uint64_t), 10000, instances[runtime]++};
    Listeners(ROCPROFILER_CALLBACK_TRACING_RUNTIME_INITIALIZATION, runtime)
        .tell(runtime, kNone, payload);
  }
  return 0;
}

Status rocprofiler_force_configure(Configure configure) {
  if (initialized) return kLocked;
  setenv("ROCPROFILER_REGISTER_FORCE_LOAD", "1", 1);
  forced = configure;
  return initialize_clients(), kOk;
}

Status rocprofiler_is_initialized(int* status) { return *status = initialized, kOk; }

Status rocprofiler_is_finalized(int* status) { return *status = finalized, kOk; }

Status rocprofiler_get_version(uint32_t* major, uint32_t* minor, uint32_t* patch) {
  return *major = 1, *minor = *patch = 0, kOk;
}

Status rocprofiler_get_timestamp(uint64_t* time_ns) { return *time_ns = now_ns(), kOk; }

const char* rocprofiler_get_status_string(Status status) {
  if (status == kExceedsLimit) return "the counters exceed the hardware's limit";
  return status == kOk ? "success" : "the stand-in refuses";
}

Status rocprofiler_query_available_agents(rocprofiler_agent_version_t version,
                                          rocprofiler_query_available_agents_cb_t visit, size_t,
                                          void* data) {
  static auto& list = *[] {
    auto* list = new std::vector<const void*>;
    for (uint32_t node = 0; node <= machine().targets.size(); ++node) {
      const auto type = node ? ROCPROFILER_AGENT_TYPE_GPU : ROCPROFILER_AGENT_TYPE_CPU;
      list->push_back(new rocprofiler_agent_v0_t{
          sizeof(rocprofiler_agent_v0_t), kFirstAgent + node, type, {}, node, {}});
    }
    return list;
  }();
  return visit(version, list.data(), list.size(), data);
}

Status rocprofiler_create_context(rocprofiler_context_id_t* id) {
  if (initialized != -1) return kLocked;
  if (*id) return Status{13};
  *id = kFirstContext + contexts.size();
  return contexts.emplace_back(), kOk;
}

Status rocprofiler_start_context(rocprofiler_context_id_t id) {
  Context* context = find_context(id);
  if (!context) return kNoContext;
  for (const Context& other : contexts)
    if (&other != context && other.is_active && other.counting && context->counting)
      return kConflict;
  if (context->counting && !counter_thread) counter_thread = &Worker::start();
  return context->is_active = true, kOk;
}

Status rocprofiler_stop_context(rocprofiler_context_id_t id) {
  Context* context = find_context(id);
  if (!context || !context->is_active.exchange(false)) return kNoContext;
  if (context->counting) counter_thread->drain();
  return kOk;
}

Status rocprofiler_configure_callback_tracing_service(rocprofiler_context_id_t id, Kind kind,
                                                      const int32_t* operations, size_t count,
                                                      rocprofiler_callback_tracing_cb_t callback,
                                                      void* data) {
  if (initialized != -1) return kLocked;
  Context* context = find_context(id);
  if (!context) return kNoContext;
  const Service service{{operations, operations + count}, callback, data};
  return context->services.emplace(kind, service).second ? kOk : kAlreadyConfigured;
}

Status rocprofiler_configure_callback_dispatch_counting_service(
    rocprofiler_context_id_t id, rocprofiler_dispatch_counting_service_cb_t choose,
    void* choose_data, rocprofiler_dispatch_counting_record_cb_t deliver, void* deliver_data) {
  Context* context = find_context(id);
  if (!context) return kNoContext;
  return context->counting = Counting{choose, choose_data, deliver, deliver_data}, kOk;
}
}
