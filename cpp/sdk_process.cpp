// What the sdk client needs from the rest of the process: ROCr, the C and C++ libraries, and
// librocprof-preload.so.
#include <cxxabi.h>
#include <sys/uio.h>

#include <cstdlib>

#include "hsa_agents.h"
#include "preload/early_ranges.h"
#include "preload/preload.h"
#include "sdk_host.h"
#include "sdk_shim.h"
#include "stubbed_code.h"

namespace rocprof::sdk {
namespace {

constexpr size_t kDescriptorBytes = 64;
constexpr uint16_t kLoaderExtension = 513;

// This is looked up beforehand, because a dispatch must not wait for the loader's lock.
using GetTable = hsa_status_t (*)(uint16_t extension, uint16_t major, size_t bytes, void* table);
GetTable get_extension_table;

// It is never freed, because a child may be forked until the process is gone.
const LoadedObject* sdk_code;

// PyTorch's wheels have a copy of ROCr whose name has no version.
Library runtime() {
  if (Library library = loaded("libhsa-runtime64.so.1")) return library;
  const auto found = find_loaded("libhsa-runtime64");
  return loaded(found ? found->path.c_str() : nullptr);
}

// Looks up a function of librocprof-preload.so, which may be absent.
template <class Function>
Function preloaded(const char* name) {
  void* address = dlsym(RTLD_DEFAULT, name);
  // The program must not find our failed lookup in dlerror.
  if (!address) dlerror();
  return reinterpret_cast<Function>(address);
}
#define PRELOADED(name) preloaded<decltype(&::name)>(#name)

}  // namespace

rust::Vec<AgentInfo> hsa_agents() {
  const Library library = runtime();
  return list_agents(SYMBOL(library, hsa_iterate_agents), SYMBOL(library, hsa_agent_get_info));
}

rust::Vec<uint8_t> kernel_descriptor(uint64_t kernel_object) {
  // It is the first function of the loader's table.
  hsa_status_t (*to_host)(uint64_t device_address, const uint8_t** host_address) = nullptr;
  const uint8_t* descriptor = nullptr;
  const bool is_found =
      get_extension_table &&
      get_extension_table(kLoaderExtension, 1, sizeof to_host, &to_host) == HSA_STATUS_SUCCESS &&
      to_host && to_host(kernel_object, &descriptor) == HSA_STATUS_SUCCESS && descriptor;
  return is_found ? owned_bytes({descriptor, kDescriptorBytes}) : rust::Vec<uint8_t>{};
}

rust::Vec<uint8_t> demangle(rust::Slice<const uint8_t> symbol) {
  const std::string mangled(symbol.begin(), symbol.end());
  // A name such as `f` would otherwise be taken for a type.
  if (mangled.rfind("_Z", 0) != 0) return owned_bytes(symbol);
  const std::unique_ptr<char, void (*)(void*)> name{
      abi::__cxa_demangle(mangled.c_str(), nullptr, nullptr, nullptr), free};
  return owned_bytes(name ? bytes(name.get()) : symbol);
}

void report_exit_status() {
  on_exit([](int status, void*) { on_exit_status(status); }, nullptr);
}

void bind_process() {
  get_extension_table = symbol<GetTable>(runtime(), "hsa_system_get_major_extension_table");
  const auto is_sdk = [](const LoadedObject& object) {
    return object.code.contains(reinterpret_cast<uintptr_t>(host.code));
  };
  if (const auto found = find_loaded_if(is_sdk)) sdk_code = new LoadedObject(*found);
}

size_t runtime_function(rust::Str name) {
  const Library library = runtime();
  return library ? reinterpret_cast<size_t>(dlsym(library.get(), std::string(name).c_str())) : 0;
}

void disable_sdk() {
  if (!sdk_code) return;
  StubbedCode stubbed;
  stubbed.prepare(*std::exchange(sdk_code, nullptr));
  stubbed.install();
}

// The sdk's data has the handle of a signal, and after it a number. Both count its copies in
// flight. A hash table with one entry looks the same but points into that data, and nothing is
// changed unless exactly one match is left.
bool forget_copies(int64_t count) {
  constexpr int64_t kUserSignal = 1;
  if (!sdk_code) return false;
  amd_signal_t* found = nullptr;
  const uintptr_t first = sdk_code->data.begin + -sdk_code->data.begin % sizeof(int64_t);
  for (uintptr_t at = first; sdk_code->data.contains(at, 2 * sizeof(int64_t));
       at += sizeof(int64_t)) {
    const auto* words = reinterpret_cast<const int64_t*>(at);
    if (words[1] != count || words[0] % alignof(amd_signal_t) != 0) continue;
    if (sdk_code->data.contains(words[0])) continue;
    auto* signal = reinterpret_cast<amd_signal_t*>(words[0]);
    // The word may be no address at all, so the kernel does the reading.
    amd_signal_t copy{};
    const iovec from{signal, sizeof copy}, to{&copy, sizeof copy};
    process_vm_readv(getpid(), &to, 1, &from, 1, 0);
    if (copy.kind != kUserSignal || copy.value != count || copy.start_ts || copy.end_ts) continue;
    if (std::exchange(found, signal)) return false;
  }
  if (found) __atomic_fetch_sub(&found->value, count, __ATOMIC_RELEASE);
  return found;
}

bool keep_early_marker(uint32_t kind, uint64_t id, rust::Slice<const uint8_t> message) {
  static const auto keep = PRELOADED(rocprof_preload_keep_early_call);
  if (!keep) return false;
  const std::string text(message.begin(), message.end());
  keep(static_cast<preload::RoctxCall>(kind), text.c_str(), id);
  return true;
}

void start_flush_thread() {
  if (const auto start = PRELOADED(rocprof_preload_start_flush_thread)) start();
}

void take_early_markers() {
  const auto visit = [](const preload::EarlyCall& call, void*) {
    on_early_marker({uint32_t(call.call), call.thread, call.time_ns, call.id, bytes(call.message)});
  };
  if (const auto take = PRELOADED(rocprof_preload_take_early_ranges)) take(visit, nullptr);
}

}  // namespace rocprof::sdk
