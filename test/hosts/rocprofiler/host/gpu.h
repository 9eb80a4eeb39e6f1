// The kernels on the GPUs, and the one thread that ends them and runs their handlers.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <set>
#include <thread>

#include "contexts.h"
#include "packet.h"

namespace sim {

// Stands for every queue's packets. Zeros are a valid header, and untouched pages cost nothing.
inline hsa_kernel_dispatch_packet_t written_packets[1 << 20];

struct Queue {
  // This member is first, because the tool gets the queue's address as an hsa_queue_t*.
  hsa_queue_t handle{0, 0, written_packets, {}, std::size(written_packets), 0, 0};
  uint32_t id, gpu;
  uint64_t size;

  // ROCr's lock, held during every dispatch callback.
  std::mutex lock;
  // A packet is read once its dispatch callback has returned.
  std::atomic<uint64_t> written{0}, read{0};
  std::atomic<bool> destroyed{false}, is_timed{false};

  // These are under the GpuModel's mutex.
  std::deque<Packet> backlog;
  std::set<uint64_t> on_gpu;  // the packets' indexes
};

// A kernel that has reached the GPU.
struct RunningKernel {
  Queue* queue;
  Packet packet;
  Context* context = nullptr;  // null if the tool declined it
  hsa_signal_t signal{};
  bool is_measured = false, fires_handler = false;
  bool is_serial = false;  // it ends only after the earlier kernels of its queue
  rocprofiler_dispatch_record_t* record = nullptr;  // null unless it is to be completed
  rocprofiler_dispatch_record_t times{};
};

// Passes a packet to the tool, under the queue's lock. It is defined in runtime.cpp.
RunningKernel intercept(Queue& queue, Packet packet);

class GpuModel {
 public:
  explicit GpuModel(Statistics& statistics);
  ~GpuModel();

  // Rings the queue's doorbell.
  void submit(Queue& queue, Packet packet);
  void set_scheduling(Scheduling scheduling);
  // Kernels that never end are not waited for.
  void wait_for_kernels(const Queue* only);
  void wait_for_handlers();

  void run_on_handler_thread(std::function<void()> task);
  // Notes that the tool has read a queue's index, which shows that it is waiting.
  void note_poll();
  bool on_handler_thread() const { return std::this_thread::get_id() == thread_.get_id(); }

 private:
  using Lock = std::unique_lock<std::mutex>;

  void pass_to_gpu(Lock& lock, Queue& queue, Packet packet);
  void contend(Lock& lock, Queue& queue);
  void run_handler_thread();
  std::optional<RunningKernel> take_next_to_end();
  void end(Lock& lock, RunningKernel& kernel);
  void refill(Lock& lock, Queue& queue);
  void wait_until(const std::function<bool()>& done);

  Statistics& statistics_;
  std::mutex mutex_;
  std::condition_variable work_, progress_;
  std::deque<RunningKernel> running_;
  std::deque<std::function<void()>> tasks_;
  std::map<const Queue*, uint64_t> unfinished_;
  Scheduling scheduling_ = Scheduling::kImmediate;
  uint64_t arrived_ = 0, outstanding_ = 0, waiting_threads_ = 0;
  uint64_t tasks_begun_ = 0, tasks_done_ = 0;
  bool demanded_ = false, newest_next_ = true, ending_a_kernel_ = false, stopping_ = false;
  std::thread thread_;
};

}  // namespace sim
