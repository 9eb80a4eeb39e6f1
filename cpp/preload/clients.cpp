// roctracer has one callback and one pool for each operation, one default pool, and one switch. A
// second client would take the records of the first, and stop it too. So the requests of each are
// kept here, and each gets what it would get alone. Until the program makes a request, the tool's
// are passed on unchanged.
#include "clients.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <mutex>
#include <tuple>
#include <utility>

#include "lookup.h"
#include "process_lock.h"

namespace rocprof::preload {
namespace {

// The values of roctracer_status_t.
constexpr Word kSuccess = 0, kNoDefaultPool = -4, kDefaultPoolExists = -5;
// HIP 6.1 has 380 functions and 3 kinds of GPU work, and roctx has 5 functions.
constexpr uint32_t kMaxCalls = 2048, kWorkKinds = 3;

enum Client { kTool, kProgram };

using ApiCallback = void (*)(uint32_t domain, uint32_t operation, const void* data, Word argument);

struct Subscription {
  std::atomic<ApiCallback> callback;
  std::atomic<Word> argument;

  void call(uint32_t domain, uint32_t operation, const void* data) const {
    if (const ApiCallback function = callback) function(domain, operation, data, argument);
  }
};

// The callbacks of HIP's or roctx's calls.
struct Callbacks {
  Subscription of[2][kMaxCalls];
  // Whether roctracer calls `forward_call`, in place of the tool's function.
  bool is_forwarded;
} hip_callbacks, roctx_callbacks;

// Where a client's records of one kind of GPU work go. A pool of 0 is roctracer's default one.
struct Destination {
  bool is_enabled;
  Word pool;
} destinations[2][kWorkKinds];

// It is held for each change of the above, and while a record of GPU work is delivered.
ProcessLock lock;
std::atomic<bool> is_client, is_shared, is_program_stopped;
// roctracer's default pool is the tool's, so the program has this one instead.
std::atomic<Word> program_pool;
std::atomic<size_t> hip_call_size;

// Calls another function of the roctracer that is shared.
Word roctracer(FunctionId id, Word a = 0, Word b = 0, Word c = 0, Word d = 0) {
  return linked_function(id, nullptr)(a, b, c, d);
}

bool is_success(Word status) { return static_cast<int>(status) == 0; }

// Records

// The beginnings of hip_api_data_t and of activity_record_t.
struct CallData {
  uint64_t id;
  uint32_t phase;
};
struct WorkRecord {
  uint32_t domain, kind, operation;
  uint64_t id;
};

// Who gets a HIP call and its GPU work. The zeros are right for a call from before the sharing.
struct Recipients {
  bool skips_tool : 1, has_program : 1;
};

// These are indexed by the correlation id, for work that ends long after its call.
std::atomic<Recipients> recent_recipients[1 << 20];

std::atomic<Recipients>& recipients_of(uint64_t id) {
  return recent_recipients[id % std::size(recent_recipients)];
}

// The HIP calls that this thread is in. A free entry has the id 0.
[[gnu::tls_model("initial-exec")]] thread_local struct OpenCall {
  uint64_t id, tools_word;
  Recipients recipients;
} open_calls[4];

// The word in which a client may keep something from a call's entry to its exit, if it is known.
// It follows a timestamp after hip_api_data_t, whose last field points to it.
uint64_t* phase_data(const void* data) {
  if (!hip_call_size) return nullptr;
  auto* end = static_cast<uint64_t*>(const_cast<void*>(data)) + hip_call_size / sizeof(uint64_t);
  return end[-1] == reinterpret_cast<Word>(end + 1) ? end + 1 : nullptr;
}

void forward_hip_call(uint32_t operation, const CallData* data) {
  const auto call = [&](Client client) {
    hip_callbacks.of[client][operation].call(kHipCalls, operation, data);
  };
  uint64_t unknown = 0;
  uint64_t& word = *(phase_data(data) ?: &unknown);
  if (data->phase == 0) {
    const auto is_older = [](auto& left, auto& right) { return left.id < right.id; };
    OpenCall& open = *std::min_element(open_calls, std::end(open_calls), is_older);
    open = {data->id, 0, recipients_of(data->id)};
    if (!open.recipients.skips_tool) call(kTool);
    open.tools_word = word;
    if (open.recipients.has_program) call(kProgram);
    return;
  }
  const auto is_this = [&](auto& open) { return open.id == data->id; };
  OpenCall* found = std::find_if(open_calls, std::end(open_calls), is_this);
  if (found == std::end(open_calls)) return call(kTool);
  const OpenCall open = std::exchange(*found, {});
  // The tool comes last, because it writes into the arguments.
  if (open.recipients.has_program && !is_program_stopped) call(kProgram);
  word = open.tools_word;
  if (!open.recipients.skips_tool) call(kTool);
}

void forward_call(uint32_t domain, uint32_t operation, const void* data, Word) {
  if (operation >= kMaxCalls) return;
  if (domain == kHipCalls) return forward_hip_call(operation, static_cast<const CallData*>(data));
  // roctracer's stop has no effect on roctx.
  for (const auto& client : roctx_callbacks.of) client[operation].call(domain, operation, data);
}

// roctracer writes to the one pool that it has at the time, so it is given each in turn.
void deliver_work(TracerCallback write, uint32_t kind, WorkRecord* record) {
  const Recipients recipients =
      record->id ? recipients_of(record->id).load() : Recipients{false, true};
  const bool wants[] = {!recipients.skips_tool, recipients.has_program && !is_program_stopped};
  const std::lock_guard held(lock);
  for (const Client client : {kTool, kProgram}) {
    const auto [is_enabled, pool] = destinations[client][kind];
    if (!is_enabled || !wants[client]) continue;
    roctracer(kEnableOpActivityExpl, kHipOperations, kind, pool);
    write(kHipOperations, kind, record);
  }
}

// Requests

// A request for one operation of a domain, or for all of them.
struct Request {
  Client client;
  uint32_t domain;
  bool is_whole_domain;
  uint32_t operation;
  // The arguments after those.
  const Word* rest;

  Request(Client client, const Call& call, bool is_whole_domain)
      : client(client),
        domain(call.arguments[0]),
        is_whole_domain(is_whole_domain),
        operation(is_whole_domain ? 0 : call.arguments[1]),
        rest(call.arguments + (is_whole_domain ? 1 : 2)) {}

  bool covers(uint32_t other) const { return is_whole_domain || other == operation; }
};

void forward_domain(uint32_t domain, Callbacks& callbacks) {
  callbacks.is_forwarded = true;
  roctracer(kEnableDomainCallback, domain, reinterpret_cast<Word>(forward_call));
}

// Every HIP call is forwarded from now on, because one may be traced for the program alone.
void share(uint32_t domain) {
  if (domain == kRoctxCalls) forward_domain(domain, roctx_callbacks);
  if (domain == kHipCalls || domain == kHipOperations) forward_domain(kHipCalls, hip_callbacks);
  is_shared = true;
}

bool is_unused(const Callbacks& callbacks) {
  for (const auto& client : callbacks.of)
    for (const Subscription& subscription : client)
      if (subscription.callback) return false;
  return true;
}

Word set_callback(const Call& call, const Request& request, bool is_enabling) {
  const uint32_t domain = request.domain;
  const auto callback = reinterpret_cast<ApiCallback>(is_enabling ? request.rest[0] : 0);
  const bool is_invalid = request.operation >= kMaxCalls || (is_enabling && !callback);
  if ((domain != kHipCalls && domain != kRoctxCalls) || is_invalid) return call.pass_on();

  const std::lock_guard held(lock);
  Callbacks& callbacks = domain == kHipCalls ? hip_callbacks : roctx_callbacks;
  for (uint32_t operation = 0; operation < kMaxCalls; ++operation) {
    if (!request.covers(operation)) continue;
    Subscription& subscription = callbacks.of[request.client][operation];
    if (is_enabling) subscription.argument = request.rest[1];
    subscription.callback = callback;
  }
  if (request.client == kTool && !callbacks.is_forwarded) return call.pass_on();
  if (is_enabling) {
    share(domain);
    // roctracer checks the number.
    if (!request.is_whole_domain)
      return call.real(domain, request.operation, reinterpret_cast<Word>(forward_call), 0);
  } else if (is_unused(callbacks)) {
    callbacks.is_forwarded = false;
    return roctracer(kDisableDomainCallback, domain);
  }
  return kSuccess;
}

Word enable_activity(const Request& request, Word pool) {
  if (request.client == kProgram && !pool && !(pool = program_pool)) return kNoDefaultPool;
  const std::lock_guard held(lock);
  if (request.client == kProgram) share(request.domain);
  const Word status =
      request.is_whole_domain
          ? roctracer(kEnableDomainActivityExpl, request.domain, pool)
          : roctracer(kEnableOpActivityExpl, request.domain, request.operation, pool);
  for (uint32_t kind = 0; kind < kWorkKinds; ++kind)
    if (request.domain == kHipOperations && request.covers(kind) && is_success(status))
      destinations[request.client][kind] = {true, pool};
  return status;
}

Word disable_activity(const Call& call, const Request& request) {
  if (request.domain != kHipOperations || request.operation >= kWorkKinds) return call.pass_on();
  const std::lock_guard held(lock);
  for (uint32_t kind = 0; kind < kWorkKinds; ++kind) {
    if (!request.covers(kind)) continue;
    destinations[request.client][kind] = {};
    if (const Destination other = destinations[1 - request.client][kind]; other.is_enabled)
      roctracer(kEnableOpActivityExpl, kHipOperations, kind, other.pool);
    else
      roctracer(kDisableOpActivity, kHipOperations, kind);
  }
  return kSuccess;
}

// The program's calls for pools. Those without `_expl` are for the default pool, as are the others
// if they are given none.
Word use_pool(const Call& call) {
  const bool is_explicit =
      call.id == kDefaultPoolExpl || call.id == kFlushPoolExpl || call.id == kClosePoolExpl;
  const Word given = is_explicit ? call.arguments[0] : 0, pool = given ?: program_pool.load();
  switch (call.id) {
    case kDefaultPool:
    case kDefaultPoolExpl:
      return program_pool.exchange(pool);
    case kFlushPool:
    case kFlushPoolExpl:
      return pool ? roctracer(kFlushPoolExpl, pool) : kSuccess;
    case kClosePool:
    case kClosePoolExpl:
      if (pool == program_pool) program_pool = 0;
      return pool ? roctracer(kClosePoolExpl, pool) : kSuccess;
    default:
      if (call.id == kOpenPoolExpl && call.arguments[1]) return call.pass_on();
      if (pool) return kDefaultPoolExists;
      Word opened = 0;
      const Word status =
          roctracer(kOpenPoolExpl, call.arguments[0], reinterpret_cast<Word>(&opened));
      program_pool = opened;
      return status;
  }
}

// Where a library's code is.
class Code {
 public:
  void find(const void* inside) { std::tie(begin_, end_) = code_around(inside); }
  bool has(const void* address) const {
    return begin_ <= reinterpret_cast<Word>(address) && reinterpret_cast<Word>(address) < end_;
  }

 private:
  std::atomic<Word> begin_{0}, end_{0};
} tool_code, roctracer_code;

// The tool's thread flushes all the time, and roctracer then asks itself for the default pool. That
// must not wait for the loader's lock, whose holder may be waiting for that thread. The tool's
// earlier calls have shown where the two libraries are.
Client client_of(const Call& call) {
  if (call.id >= kDefaultPool && roctracer_code.has(call.caller)) return kTool;
  if (call.id == kFlushPool) return tool_code.has(call.caller) ? kTool : kProgram;
  if (!is_in_library(call.caller, kTracerTool)) return kProgram;
  tool_code.find(call.caller);
  roctracer_code.find(reinterpret_cast<const void*>(call.real));
  return kTool;
}

// Whether the run has a trace. The answer is kept from the load on, because a program that sets its
// title overwrites its environment. Another library's constructor may ask even earlier.
bool is_traced() {
  static std::atomic<bool> is_set;
  return is_set || (is_set = getenv("ROCTRACER_DOMAIN"));
}

[[gnu::constructor]] void configure() { is_traced(); }

}  // namespace

Word handle_client_call(const Call& call) {
  const Client client = client_of(call);
  const bool is_enabling = call.id == kEnableDomainCallback || call.id == kEnableOpCallback ||
                           (call.id >= kEnableDomainActivity && call.id <= kEnableOpActivityExpl);
  if (client == kProgram && is_enabling) is_client = true;
  if (!is_traced() || call.real != linked_function(call.id, call.caller)) return call.pass_on();
  switch (call.id) {
    case kEnableDomainCallback:
    case kDisableDomainCallback:
      return set_callback(call, {client, call, true}, is_enabling);
    case kEnableOpCallback:
    case kDisableOpCallback:
      return set_callback(call, {client, call, false}, is_enabling);
    case kEnableDomainActivity:
    case kEnableOpActivity:
      return enable_activity({client, call, call.id == kEnableDomainActivity}, 0);
    case kEnableDomainActivityExpl:
      return enable_activity({client, call, true}, call.arguments[1]);
    case kEnableOpActivityExpl:
      return enable_activity({client, call, false}, call.arguments[2]);
    case kDisableDomainActivity:
    case kDisableOpActivity:
      return disable_activity(call, {client, call, call.id == kDisableDomainActivity});
    default:
      return client == kTool ? call.pass_on() : use_pool(call);
  }
}

bool is_program_a_client() { return is_client; }

bool is_roctracer_shared() { return is_shared.load(std::memory_order_acquire); }

void set_program_stopped(bool is_stopped) { is_program_stopped = is_stopped; }

int report_to_clients(TracerCallback roctracer, uint32_t domain, uint32_t operation, void* data,
                      bool is_for_tool) {
  if (domain == kHipOperations && data && operation < kWorkKinds) {
    deliver_work(roctracer, operation, static_cast<WorkRecord*>(data));
    return 0;
  }
  const Recipients recipients{!is_for_tool, !is_program_stopped};
  if (recipients.skips_tool && !recipients.has_program) return kNotTraced;
  const int answer = roctracer(domain, operation, data);
  if (domain == kHipCalls && data && answer == 0)
    recipients_of(static_cast<CallData*>(data)->id) = recipients;
  return answer;
}

}  // namespace rocprof::preload

void rocprof_preload_set_hip_call_size(size_t bytes) { rocprof::preload::hip_call_size = bytes; }
