// What the stand-in libraries share. It lives in the stand-in for rocprofiler-register.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstring>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "api.h"

namespace stand_in {

// The virtual GPU's variables describe it. Node 0 is the CPU, and a GPU's node is its number
// plus 1.
struct Machine {
  std::vector<std::string> targets;
  uint64_t kernel_ns;
  std::string fault;
};
const Machine& machine();

uint64_t now_ns();

// A thread that does its tasks in order. It never ends, and a forked child does not have it.
class Worker {
 public:
  static Worker& start();
  void post(std::function<void()> task);
  // Waits for the tasks that have been posted so far.
  void drain();
  size_t backlog();

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> tasks_;
  uint64_t posted_ = 0, done_ = 0;
};

// ROCr's one thread for the handlers of signals.
Worker& handler_thread();

struct Kernel {
  std::string name;
  uint32_t node;
  uint64_t id = 0;
  uint8_t descriptor[64] = {};

  // The CPU cannot read the GPU's address, so a client must have the loader translate it.
  static constexpr uint64_t kDeviceBit = 1ull << 62;
  uint64_t object() const { return reinterpret_cast<uint64_t>(descriptor) | kDeviceBit; }
};

// The handler thread calls this with the times of a kernel or a copy.
using OnComplete = std::function<void(uint64_t begin_ns, uint64_t end_ns)>;

// The sdk's wrappers around the runtimes.
class Interceptor {
 public:
  // Returns what takes the call's result, or nothing if the call is not traced.
  virtual std::function<void(uint64_t)> enter(const char* function, const void* arguments) = 0;
  virtual void load(Kernel&) = 0;
  virtual OnComplete dispatch(const Kernel&, rocprofiler_kernel_dispatch_info_t) = 0;
  virtual OnComplete copy(uint32_t to_node, uint32_t from_node, uint64_t bytes) = 0;

 protected:
  ~Interceptor() = default;
};

// A runtime's table of functions, in which the sdk puts its wrappers. It is null without the sdk.
using Table = std::atomic<Interceptor*>;

extern "C" int rocprofiler_register_library_api_table(const char* runtime, uint32_t (*version)(),
                                                      uint32_t, void** tables, uint64_t count,
                                                      uint64_t* id);

// Returns whether the sdk took the table. Each runtime has a copy of this function, because the
// address of `version` says which library is registering.
static inline bool register_table(const char* runtime, Table& table) {
  const auto version = []() -> uint32_t { return 10000; };
  void* tables[] = {&table};
  uint64_t id = 0;
  return !rocprofiler_register_library_api_table(runtime, version, version(), tables, 1, &id);
}

constexpr size_t kMaxArgumentBytes = 192;

constexpr size_t aligned(size_t offset, size_t alignment) {
  return (offset + alignment - 1) / alignment * alignment;
}

// Reports a call's entry and its return.
class Call {
 public:
  template <class... Arguments>
  Call(Interceptor* sdk, const char* function, Arguments... arguments) {
    char bytes[kMaxArgumentBytes] = {};
    [[maybe_unused]] size_t end = 0;
    ((end = aligned(end, alignof(Arguments)), memcpy(bytes + end, &arguments, sizeof arguments),
      end += sizeof arguments),
     ...);
    if (sdk) leave_ = sdk->enter(function, bytes);
  }
  Call(const Call&) = delete;
  ~Call() {
    if (leave_) leave_(result_);
  }

  template <class Result>
  Result returns(Result result) {
    return result_ = uint64_t(result), result;
  }

 private:
  std::function<void(uint64_t)> leave_;
  uint64_t result_ = 0;
};

// The stand-in for ROCr has these in place of executables, packets and waits for signals.
void load_kernel(Kernel&);
void submit(hsa_queue_s&, const Kernel&, rocprofiler_kernel_dispatch_info_t);
void await(hsa_signal_s);

}  // namespace stand_in

// It begins as ROCr's `amd_queue_t` does, because clients read the indexes and the packets.
struct hsa_queue_s {
  struct alignas(64) Packet {
    static constexpr uint16_t kInvalid = 1, kKernelDispatch = 2;
    std::atomic<uint16_t> header = kInvalid;
    alignas(32) std::atomic<uint64_t> kernel_object = 0;
    uint64_t others[3] = {};
  };

  hsa_queue_s(uint32_t packet_count, uint64_t own_id, stand_in::Interceptor* interceptor)
      : packets(new Packet[packet_count]), size(packet_count), id(own_id), sdk(interceptor) {}

  uint32_t type_and_features[2] = {};
  Packet* packets;
  uint64_t doorbell = 0;
  uint32_t size;
  uint64_t id;
  uint32_t features[4] = {};
  std::atomic<uint64_t> write_index = 0;
  uint64_t others[8] = {};
  std::atomic<uint64_t> read_index = 0;

  // The sdk sees only the queues that were made after it had ROCr's table.
  stand_in::Interceptor* sdk;
  std::mutex submitting;
  stand_in::Worker& worker = stand_in::Worker::start();
};
