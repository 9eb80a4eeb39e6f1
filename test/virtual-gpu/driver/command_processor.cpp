// One thread, "vgpu-cp", serves every queue of every GPU. A doorbell is a plain store, so it polls.
#include <hsakmt/hsakmt.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>

#include <chrono>
#include <map>
#include <mutex>
#include <thread>

#include "machine.h"
#include "ring.h"

namespace {

using namespace std::chrono_literals;

class CommandProcessor {
 public:
  HSA_QUEUEID add(std::unique_ptr<vgpu::Ring> ring) {
    std::lock_guard lock(mutex_);
    if (last_id_ == 0) start();
    rings_[++last_id_] = std::move(ring);
    return last_id_;
  }

  void remove(HSA_QUEUEID id) {
    std::lock_guard lock(mutex_);
    rings_.erase(id);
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
    for (auto& [id, ring] : rings_) progress |= ring->step();
    return progress;
  }

  static constexpr unsigned kRoundsBeforeDozing = 500;

  std::mutex mutex_;
  std::map<HSA_QUEUEID, std::unique_ptr<vgpu::Ring>> rings_;
  HSA_QUEUEID last_id_ = 0;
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

HSAKMT_STATUS hsaKmtDestroyQueue(HSA_QUEUEID id) {
  if (vgpu::forked()) return HSAKMT_STATUS_KERNEL_IO_CHANNEL_NOT_OPENED;
  processor().remove(id);
  return HSAKMT_STATUS_SUCCESS;
}
