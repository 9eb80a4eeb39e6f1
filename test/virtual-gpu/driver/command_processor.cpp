// One thread, "vgpu-cp", serves every queue of every GPU. A doorbell is a plain store, so it polls.
#include <hsakmt/hsakmt.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>

#include <algorithm>
#include <chrono>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "machine.h"
#include "ring.h"

namespace {

using namespace std::chrono_literals;

// A queue's id is its ring's address, so that ringing its doorbell takes no lock.
vgpu::Ring* ring_of(HSA_QUEUEID id) { return reinterpret_cast<vgpu::Ring*>(id); }

class CommandProcessor {
 public:
  HSA_QUEUEID add(std::unique_ptr<vgpu::Ring> ring) {
    std::lock_guard lock(mutex_);
    if (!std::exchange(is_started_, true)) start();
    return reinterpret_cast<HSA_QUEUEID>(rings_.emplace_back(std::move(ring)).get());
  }

  void remove(HSA_QUEUEID id) {
    std::lock_guard lock(mutex_);
    const auto found = std::find_if(rings_.begin(), rings_.end(),
                                    [id](const auto& ring) { return ring.get() == ring_of(id); });
    if (found != rings_.end()) rings_.erase(found);
  }

 private:
  // Hardware handles no process signals, so the thread starts with all of them blocked.
  void start() {
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    std::thread([this] { run(); }).detach();
    pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  }

  [[noreturn]] void run() {
    pthread_setname_np(pthread_self(), "vgpu-cp");
    prctl(PR_SET_TIMERSLACK, 1000);
    for (unsigned idle_rounds = 0;;) {
      idle_rounds = step_all() ? 0 : std::min(idle_rounds + 1, kRoundsBeforeDozing);
      if (idle_rounds)
        std::this_thread::sleep_for(idle_rounds < kRoundsBeforeDozing ? 20us : 500us);
    }
  }

  bool step_all() {
    std::lock_guard lock(mutex_);
    bool progress = false;
    for (auto& ring : rings_) progress |= ring->step();
    return progress;
  }

  static constexpr unsigned kRoundsBeforeDozing = 500;

  std::mutex mutex_;
  std::vector<std::unique_ptr<vgpu::Ring>> rings_;
  bool is_started_ = false;
};

// It is never destroyed: like a GPU, it keeps working while the process runs its exit handlers.
CommandProcessor& processor() {
  static auto* p = new CommandProcessor;
  return *p;
}

}  // namespace

HSAKMT_STATUS hsaKmtCreateQueue(HSAuint32, HSA_QUEUE_TYPE type, HSAuint32, HSA_QUEUE_PRIORITY,
                                void* base, HSAuint64 bytes, HsaEvent*,
                                HsaQueueResource* resource) {
  if (vgpu::forked()) return HSAKMT_STATUS_KERNEL_IO_CHANNEL_NOT_OPENED;
  if (type != HSA_QUEUE_COMPUTE_AQL && type != HSA_QUEUE_SDMA) return HSAKMT_STATUS_NOT_SUPPORTED;
  auto make_ring = type == HSA_QUEUE_SDMA ? vgpu::make_sdma_ring : vgpu::make_aql_ring;
  resource->QueueId = processor().add(make_ring(base, bytes, *resource));
  return HSAKMT_STATUS_SUCCESS;
}

// ROCr calls this in place of storing to the doorbell when its driver is libdtif.so.
extern "C" HSAKMT_STATUS hsaKmtQueueRingDoorbell(HSA_QUEUEID id) {
  ring_of(id)->ring_doorbell();
  return HSAKMT_STATUS_SUCCESS;
}

HSAKMT_STATUS hsaKmtDestroyQueue(HSA_QUEUEID id) {
  if (vgpu::forked()) return HSAKMT_STATUS_KERNEL_IO_CHANNEL_NOT_OPENED;
  processor().remove(id);
  return HSAKMT_STATUS_SUCCESS;
}
