// Stands in for roctracer. STAND_IN_FAULT gives it a wrong `version`, record `layout` or `times`.
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

#include "stand_in.h"

using namespace stand_in;

namespace {

using Callback = void (*)(uint32_t domain, uint32_t id, const void* data, void* argument);

struct Properties {
  uint32_t mode;
  size_t buffer_size;
  void* allocator[2];
  void (*deliver)(const Record* begin, const Record* end, void* argument);
  void* argument;
};

struct Pool {
  Properties properties;
  std::vector<Record> records;
};

constexpr uint32_t kEveryId = ~0u;

using Key = std::pair<uint32_t, uint32_t>;
std::mutex mutex, delivery;
auto& callbacks = *new std::map<Key, std::pair<Callback, void*>>;
auto& pools = *new std::map<Key, Pool*>;
std::atomic<bool> is_stopped;
std::atomic<Pool*> default_pool;

bool has_fault(const char* fault) {
  const char* chosen = getenv("STAND_IN_FAULT");
  return chosen && !strcmp(chosen, fault);
}

void flush(Pool* pool) {
  const std::lock_guard one_at_a_time(delivery);
  std::vector<Record> records;
  {
    const std::lock_guard lock(mutex);
    records.swap(pool->records);
  }
  if (records.empty()) return;
  const Record* begin = records.data();
  std::thread(pool->properties.deliver, begin, begin + records.size(), pool->properties.argument)
      .join();
}

void on_report(Domain domain, uint32_t id, void* data) {
  std::unique_lock lock(mutex);
  if (is_stopped) return;
  if (const auto pool = pools.find({domain, id}); pool != pools.end()) {
    Record& record = pool->second->records.emplace_back(*static_cast<Record*>(data));
    if (has_fault("times")) std::swap(record.begin_ns, record.end_ns);
    // A full buffer holds HIP up until it has been delivered.
    Pool* const target = pool->second;
    const bool is_full = target->records.size() * sizeof(Record) >= target->properties.buffer_size;
    lock.unlock();
    if (is_full) flush(target);
    return;
  }
  auto found = callbacks.find({domain, id});
  if (found == callbacks.end()) found = callbacks.find({domain, kEveryId});
  if (found == callbacks.end()) return;
  const auto [callback, argument] = found->second;
  lock.unlock();
  callback(domain, id, data, argument);
}

}  // namespace

extern "C" {

extern const uint32_t HSA_AMD_TOOL_PRIORITY = 50;
bool OnLoad(void* table, uint64_t, uint64_t, const char* const*) { return is_hsa_wrapped = table; }
void OnUnload() { is_hsa_wrapped = false; }

uint32_t roctracer_version_major() { return has_fault("version") ? 5 : 4; }
uint32_t roctracer_version_minor() { return 1; }
const char* roctracer_error_string() { return "refused"; }
void roctracer_stop() { is_stopped = true; }
int roctracer_get_timestamp(uint64_t* time_ns) { return *time_ns = now_ns(), 0; }

int roctracer_next_record(const Record* record, const Record** next) {
  return *next = record + (has_fault("layout") ? 2 : 1), 0;
}

const char* roctracer_op_string(uint32_t domain, uint32_t id, uint32_t) {
  return domain == hip_operations ? "CopyHostToDevice" : name_of(id);
}

int roctracer_op_code(uint32_t, const char* name, uint32_t* id, uint32_t*) {
  return strncmp(name, "hsa_", 4) ? -3 : (*id = id_of(name), 0);
}

int roctracer_enable_op_callback(uint32_t domain, uint32_t id, Callback callback, void* argument) {
  const std::lock_guard lock(mutex);
  return callbacks[{domain, id}] = {callback, argument}, report = on_report, 0;
}

int roctracer_enable_domain_callback(uint32_t domain, Callback callback, void* argument) {
  return roctracer_enable_op_callback(domain, kEveryId, callback, argument);
}

Pool* roctracer_default_pool_expl(Pool*) { return default_pool; }

int roctracer_open_pool_expl(const Properties* properties, Pool** pool) {
  Pool* opened = new Pool{*properties, {}};
  return pool ? *pool = opened : default_pool = opened, 0;
}

int roctracer_enable_op_activity_expl(uint32_t domain, uint32_t id, Pool* pool) {
  const std::lock_guard lock(mutex);
  return pools[{domain, id}] = pool, 0;
}

int roctracer_flush_activity_expl(Pool* pool) { return flush(pool), 0; }
}
