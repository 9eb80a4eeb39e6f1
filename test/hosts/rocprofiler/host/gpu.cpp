#include "gpu.h"

#include <algorithm>

#include "host.h"
#include "signals.h"

namespace sim {
namespace {

// Calls `work` without the lock.
template <class Work>
void unlocked(std::unique_lock<std::mutex>& lock, Work work) {
  lock.unlock();
  work();
  lock.lock();
}

}  // namespace

GpuModel::GpuModel(Statistics& statistics)
    : statistics_(statistics), thread_([this] { run_handler_thread(); }) {}

GpuModel::~GpuModel() {
  Lock lock(mutex_);
  stopping_ = true;
  work_.notify_all();
  lock.unlock();
  thread_.join();
}

void GpuModel::submit(Queue& queue, Packet packet) {
  const std::lock_guard queue_lock(queue.lock);
  Lock lock(mutex_);
  packet.index = queue.written++;
  if (packet.launch->needs != Launch::kNever) ++unfinished_[&queue];
  if (packet.launch->contended) contend(lock, queue);
  if (queue.backlog.empty() && queue.on_gpu.size() < queue.size)
    pass_to_gpu(lock, queue, std::move(packet));
  else
    queue.backlog.push_back(std::move(packet));
}

void GpuModel::pass_to_gpu(Lock& lock, Queue& queue, Packet packet) {
  RunningKernel kernel;
  unlocked(lock, [&] { kernel = intercept(queue, std::move(packet)); });
  ++queue.read;
  queue.on_gpu.insert(kernel.packet.index);
  ++arrived_;
  if (kernel.is_measured && ++outstanding_ > statistics_.peak_outstanding)
    statistics_.peak_outstanding = outstanding_;
  running_.push_back(std::move(kernel));
  work_.notify_all();
}

// Makes the handler thread block on the queue's lock, as ROCr's does when it retries an overflow.
void GpuModel::contend(Lock& lock, Queue& queue) {
  tasks_.push_back([&queue] { const std::lock_guard blocked(queue.lock); });
  const uint64_t task = tasks_begun_ + tasks_.size();
  work_.notify_all();
  progress_.wait(lock, [&] { return tasks_begun_ >= task; });
  scheduling_ = Scheduling::kImmediate;
}

void GpuModel::set_scheduling(Scheduling scheduling) {
  const Lock lock(mutex_);
  scheduling_ = scheduling;
  demanded_ = false;
  work_.notify_all();
}

void GpuModel::wait_until(const std::function<bool()>& done) {
  Lock lock(mutex_);
  ++waiting_threads_;
  work_.notify_all();
  progress_.wait(lock, done);
  --waiting_threads_;
}

void GpuModel::wait_for_kernels(const Queue* only) {
  wait_until([&] { return only ? !unfinished_.count(only) : unfinished_.empty(); });
}

void GpuModel::wait_for_handlers() {
  wait_until([&] { return unfinished_.empty() && !ending_a_kernel_; });
}

void GpuModel::run_on_handler_thread(std::function<void()> task) {
  Lock lock(mutex_);
  tasks_.push_back(std::move(task));
  const uint64_t number = tasks_begun_ + tasks_.size();
  work_.notify_all();
  if (scheduling_ != Scheduling::kOnDemand || on_handler_thread()) return;
  // On a busy machine, a slow answer would look like a blocked handler thread.
  progress_.wait(lock, [&] { return tasks_done_ >= number; });
  demanded_ = true;
  work_.notify_all();
}

void GpuModel::note_poll() {
  const Lock lock(mutex_);
  demanded_ = true;
  work_.notify_all();
}

void GpuModel::run_handler_thread() {
  Lock lock(mutex_);
  while (!stopping_) {
    if (!tasks_.empty()) {
      const auto task = std::move(tasks_.front());
      tasks_.pop_front();
      ++tasks_begun_;
      progress_.notify_all();
      unlocked(lock, task);
      ++tasks_done_;
      progress_.notify_all();
    } else if (std::optional<RunningKernel> kernel = take_next_to_end()) {
      ending_a_kernel_ = true;
      end(lock, *kernel);
      ending_a_kernel_ = false;
    } else {
      work_.wait(lock);
      continue;
    }
    if (unfinished_.empty()) progress_.notify_all();
  }
}

// Takes the newest and the oldest kernel by turns, so they end out of order but none starves.
std::optional<RunningKernel> GpuModel::take_next_to_end() {
  const bool wanted = demanded_ || waiting_threads_ > 0;
  if (scheduling_ == Scheduling::kHeld || (scheduling_ == Scheduling::kOnDemand && !wanted))
    return {};
  const auto can_end = [this](const RunningKernel& kernel) {
    return kernel.packet.launch->needs <= arrived_ &&
           (!kernel.is_serial || *kernel.queue->on_gpu.begin() == kernel.packet.index);
  };
  auto chosen = std::find_if(running_.begin(), running_.end(), can_end);
  if (chosen == running_.end()) return {};
  if (newest_next_) chosen = std::find_if(running_.rbegin(), running_.rend(), can_end).base() - 1;
  newest_next_ = !newest_next_;
  demanded_ = false;
  RunningKernel kernel = std::move(*chosen);
  running_.erase(chosen);
  return kernel;
}

void GpuModel::end(Lock& lock, RunningKernel& kernel) {
  const Launch& launch = *kernel.packet.launch;
  Queue& queue = *kernel.queue;
  if (kernel.fires_handler) live_host("a completion");
  if (kernel.record) *kernel.record = kernel.times;

  // The program's wait ends here, before the tool can have its results.
  queue.on_gpu.erase(kernel.packet.index);
  if (--unfinished_[&queue] == 0) {
    unfinished_.erase(&queue);
    progress_.notify_all();
  }
  if (launch.late_results) work_.wait(lock, [this] { return demanded_ || stopping_; });

  // This also precedes the results, so a dispatch callback that waits for them deadlocks.
  if (!queue.backlog.empty()) refill(lock, queue);

  outstanding_ -= kernel.is_measured;
  if (kernel.signal.handle) complete_signal(kernel.signal, kernel.times);
  if (!kernel.context) return;
  Context& context = *kernel.context;
  const rocprofiler_properties_t properties = context.properties;
  const rocprofiler_group_t group =
      context.hardware.empty() ? rocprofiler_group_t{} : context.group();
  context.stage = Context::Stage::kHasData;
  notify_waiters();
  if (!kernel.fires_handler) return;
  ++statistics_.handlers;
  unlocked(lock, [&] { properties.handler(group, properties.handler_arg); });
}

void GpuModel::refill(Lock& lock, Queue& queue) {
  Lock queue_lock(queue.lock, std::defer_lock);
  unlocked(lock, [&] { queue_lock.lock(); });
  while (!queue.destroyed && !queue.backlog.empty() && queue.on_gpu.size() < queue.size) {
    Packet packet = std::move(queue.backlog.front());
    queue.backlog.pop_front();
    pass_to_gpu(lock, queue, std::move(packet));
  }
}

}  // namespace sim

using namespace sim;

namespace {

const Queue& live_queue(const hsa_queue_t* handle) {
  const Queue& queue = *reinterpret_cast<const Queue*>(handle);
  if (queue.destroyed) die("a destroyed queue is read");
  return queue;
}

}  // namespace

uint64_t hsa_queue_load_read_index_scacquire(const hsa_queue_t* queue) {
  live_host(__func__).gpu.note_poll();
  return live_queue(queue).read;
}

uint64_t hsa_queue_load_write_index_scacquire(const hsa_queue_t* queue) {
  return live_queue(queue).written;
}

hsa_status_t hsa_amd_async_function(void (*function)(void*), void* data) {
  live_host(__func__).gpu.run_on_handler_thread([=] { function(data); });
  return HSA_STATUS_SUCCESS;
}
