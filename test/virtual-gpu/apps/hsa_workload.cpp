// Writes AQL packets directly, one queue per thread, so that little but the profiler is measured.
// Prints the cost per dispatch. Options are described in the README.
#include <fcntl.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <thread>
#include <vector>

#include "../counter_packet.h"
#include "ending.h"
#include "options.h"
#include "process.h"

#define CHECK(call)                                                                           \
  if (const hsa_status_t s = (call); s != HSA_STATUS_SUCCESS && s != HSA_STATUS_INFO_BREAK) { \
    fprintf(stderr, "%s: status %#x\n", #call, s);                                            \
    _exit(3);                                                                                 \
  }

namespace {

uint64_t clock_ns(clockid_t clock) {
  timespec t;
  clock_gettime(clock, &t);
  return uint64_t(t.tv_sec) * 1'000'000'000 + t.tv_nsec;
}

hsa_agent_t find_gpu(unsigned ordinal) {
  std::vector<hsa_agent_t> gpus;
  auto visit = [](hsa_agent_t agent, void* out) {
    hsa_device_type_t type;
    hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type);
    if (type == HSA_DEVICE_TYPE_GPU) static_cast<decltype(gpus)*>(out)->push_back(agent);
    return HSA_STATUS_SUCCESS;
  };
  CHECK(hsa_iterate_agents(visit, &gpus));
  if (ordinal >= gpus.size()) {
    fprintf(stderr, "gpu=%u, but the number of GPUs is %zu\n", ordinal, gpus.size());
    exit(2);
  }
  return gpus[ordinal];
}

// The code object lies beside the executable, named after the GPU.
hsa_executable_t load_code(hsa_agent_t gpu) {
  char target[64] = {};
  CHECK(hsa_agent_get_info(gpu, HSA_AGENT_INFO_NAME, target));
  const auto path = std::filesystem::read_symlink("/proc/self/exe").replace_filename(target) +=
      ".hsaco";
  const int file = open(path.c_str(), O_RDONLY);

  hsa_code_object_reader_t reader;
  hsa_executable_t executable;
  CHECK(hsa_code_object_reader_create_from_file(file, &reader));
  CHECK(hsa_executable_create_alt(HSA_PROFILE_BASE, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT,
                                  nullptr, &executable));
  CHECK(hsa_executable_load_agent_code_object(executable, gpu, reader, nullptr, nullptr));
  CHECK(hsa_executable_freeze(executable, nullptr));
  close(file);
  return executable;
}

uint64_t find_kernel(hsa_executable_t executable, hsa_agent_t gpu, const std::string& name) {
  hsa_executable_symbol_t symbol;
  uint64_t kernel;
  CHECK(hsa_executable_get_symbol_by_name(executable, (name + ".kd").c_str(), &gpu, &symbol));
  CHECK(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &kernel));
  return kernel;
}

hsa_queue_t* create_queue(hsa_agent_t gpu, uint32_t packets) {
  hsa_queue_t* queue;
  CHECK(hsa_queue_create(gpu, packets, HSA_QUEUE_TYPE_MULTI, nullptr, nullptr, 0, 0, &queue));
  return queue;
}

hsa_signal_t create_signal(hsa_signal_value_t value) {
  hsa_signal_t signal;
  CHECK(hsa_signal_create(value, 0, nullptr, &signal));
  return signal;
}

// Waits for a free slot, lets `fill` write all of the packet but its header, and rings the
// doorbell.
template <class Packet, class Fill>
void submit(hsa_queue_t* queue, hsa_packet_type_t type, Fill fill) {
  const uint64_t index = hsa_queue_add_write_index_relaxed(queue, 1);
  while (index - hsa_queue_load_read_index_scacquire(queue) >= queue->size)
    std::this_thread::yield();

  Packet& packet = static_cast<Packet*>(queue->base_address)[index % queue->size];
  fill(packet);
  __atomic_store_n(&packet.header, type | 1 << HSA_PACKET_HEADER_BARRIER, __ATOMIC_RELEASE);
  hsa_signal_store_screlease(queue->doorbell_signal, index);
}

void dispatch(hsa_queue_t* queue, uint64_t kernel, uint32_t wavefronts, hsa_signal_t done = {},
              uint32_t repeats = 1) {
  submit<hsa_kernel_dispatch_packet_t>(queue, HSA_PACKET_TYPE_KERNEL_DISPATCH, [&](auto& p) {
    p.setup = 1;
    p.workgroup_size_x = 64;
    p.grid_size_x = 64 * wavefronts;
    p.workgroup_size_y = p.workgroup_size_z = p.grid_size_y = p.grid_size_z = 1;
    p.private_segment_size = p.group_segment_size = 0;
    p.kernel_object = kernel;
    p.kernarg_address = nullptr;
    p.reserved2 = repeats == 1 ? 0 : vgpu::kRepeatsTag << 32 | repeats;
    p.completion_signal = done;
  });
}

void barrier(hsa_queue_t* queue, hsa_signal_t awaited, hsa_signal_t done) {
  submit<hsa_barrier_and_packet_t>(queue, HSA_PACKET_TYPE_BARRIER_AND, [&](auto& p) {
    p.reserved0 = p.reserved1 = p.reserved2 = 0;
    std::fill(std::begin(p.dep_signal), std::end(p.dep_signal), hsa_signal_t{});
    p.dep_signal[0] = awaited;
    p.completion_signal = done;
  });
}

std::atomic<uint64_t> submit_cpu_ns;

// Sleeps rather than spins, which leaves a small machine's cores to the threads being measured.
void await(hsa_signal_t done) {
  while (hsa_signal_load_scacquire(done) != 0) usleep(50);
}

// Raises one signal before each dispatch and waits for zero, as AnyDSL's runtime does. A barrier
// behind the kernels then shows what else happens to the signal.
void raise_and_wait(unsigned count, hsa_queue_t* queue, uint64_t kernel, unsigned first_grid) {
  const hsa_signal_t pending = create_signal(0), last = create_signal(1);
  const uint64_t start = clock_ns(CLOCK_MONOTONIC);
  for (unsigned i = 0; i < count; ++i) {
    hsa_signal_add_screlease(pending, 1);
    dispatch(queue, kernel, first_grid + i, pending);
  }
  while (hsa_signal_load_scacquire(pending) > 0) usleep(50);
  const uint64_t waited = clock_ns(CLOCK_MONOTONIC) - start;
  barrier(queue, {}, last);
  await(last);
  printf("waited_ms=%lu signal=%ld\n", waited / 1'000'000, hsa_signal_load_scacquire(pending));
}

// Each line of the file is a dispatch: a kernel, its wavefronts, and how often they repeat their
// work.
void follow_schedule(const std::string& path, hsa_queue_t* queue, hsa_executable_t code,
                     hsa_agent_t gpu) {
  std::ifstream file(path);
  const hsa_signal_t done = create_signal(0);
  std::string name;
  uint32_t wavefronts, repeats;
  for (bool more = true; more;) {
    for (unsigned i = 0; i < 256 && (more = bool(file >> name >> wavefronts >> repeats)); ++i)
      dispatch(queue, find_kernel(code, gpu, name), wavefronts, {}, repeats);
    hsa_signal_store_relaxed(done, 1);
    barrier(queue, {}, done);
    await(done);
  }
  if (!file.eof()) {
    fprintf(stderr, "%s: expected lines of KERNEL WAVEFRONTS REPEATS\n", path.c_str());
    exit(2);
  }
}

void work(const Options& options, hsa_queue_t* queue, uint64_t kernel, unsigned thread) {
  const unsigned count = options.number("dispatches");
  const unsigned batch = options.number("batch") ? options.number("batch") : count;
  const bool wait_for_last = options.number("wait"), countdown = options.number("countdown");
  const unsigned sizes = options.number("sizes") ? options.number("sizes") : ~0u;
  const hsa_signal_t done = create_signal(0);
  if (options.number("raise")) return raise_and_wait(count, queue, kernel, 1 + thread * count);

  for (unsigned i = 0; i < count;) {
    const unsigned end = std::min(i + batch, count);
    hsa_signal_store_relaxed(done, countdown ? end - i : 1);
    const uint64_t before = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    for (; i < end; ++i)
      dispatch(queue, kernel, 1 + (thread * count + i) % sizes,
               countdown || i + 1 == end ? done : hsa_signal_t{});
    submit_cpu_ns += clock_ns(CLOCK_THREAD_CPUTIME_ID) - before;
    if (end < count || wait_for_last) await(done);
  }
}

// The thread has its own reference to the runtime, so that shutting down leaves its queue alone.
void start_lingering(hsa_agent_t gpu, uint32_t queue_size, uint64_t kernel, unsigned first_grid) {
  CHECK(hsa_init());
  linger([=, queue = create_queue(gpu, queue_size), done = create_signal(0)](unsigned i) {
    if (i % kLingerBatch != kLingerBatch - 1) return dispatch(queue, kernel, first_grid + i);
    hsa_signal_store_relaxed(done, 1);
    dispatch(queue, kernel, first_grid + i, done);
    await(done);
  });
}

std::atomic<bool> is_handler_running;

void start_slow_handler() {
  const auto handle = [](void*) {
    is_handler_running = true;
    usleep(200'000);
    is_handler_running = false;
  };
  CHECK(hsa_amd_async_function(handle, nullptr));
  while (!is_handler_running) usleep(100);
}

void run(const Options& options, bool last_round, std::function<void()>& at_exit) {
  CHECK(hsa_init());
  const hsa_agent_t gpu = find_gpu(options.number("gpu"));
  const hsa_executable_t code = load_code(gpu);
  const uint64_t kernel = find_kernel(code, gpu, "empty");
  std::vector<hsa_queue_t*> queues(options.number("threads"));
  for (hsa_queue_t*& queue : queues) queue = create_queue(gpu, options.number("queue_size"));

  if (!options.text("schedule").empty())
    follow_schedule(options.text("schedule"), queues.at(0), code, gpu);

  submit_cpu_ns = 0;
  const uint64_t wall = clock_ns(CLOCK_MONOTONIC), cpu = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
  std::vector<std::thread> threads;
  for (unsigned t = 0; t < queues.size(); ++t)
    threads.emplace_back(work, std::cref(options), queues[t], kernel, t);
  for (std::thread& thread : threads) thread.join();

  if (options.number("report")) {
    const double total = double(options.number("dispatches")) * queues.size();
    printf("per dispatch: wall_ns=%.0f process_cpu_ns=%.0f submit_cpu_ns=%.0f max_rss_kb=%ld\n",
           (clock_ns(CLOCK_MONOTONIC) - wall) / total,
           (clock_ns(CLOCK_PROCESS_CPUTIME_ID) - cpu) / total, submit_cpu_ns / total,
           peak_memory_kb());
  }

  unsigned next_grid = 1 + options.number("threads") * options.number("dispatches");
  if (options.number("stuck")) {
    barrier(queues.at(0), create_signal(1), {});
    dispatch(queues.at(0), kernel, next_grid++);
  }
  const unsigned late = options.number("late");
  if (late) {
    at_exit = [=, queue = queues.at(0)] {
      for (unsigned i = 0; i < late; ++i) dispatch(queue, kernel, next_grid + i);
    };
  }
  if (options.number("linger") && last_round)
    start_lingering(gpu, options.number("queue_size"), kernel, next_grid + late);

  if (options.number("destroy"))
    for (hsa_queue_t* queue : queues) CHECK(hsa_queue_destroy(queue));
  if (options.number("handler")) start_slow_handler();
  if (options.number("shut_down")) CHECK(hsa_shut_down());
  if (is_handler_running) {
    fprintf(stderr, "a handler has outlived hsa_shut_down\n");
    _exit(4);
  }
}

}  // namespace

int main(int argc, char** argv) {
  const Options options(argc, argv,
                        {{"dispatches", "5"},
                         {"threads", "1"},
                         {"batch", "0"},
                         {"wait", "1"},
                         {"destroy", "1"},
                         {"shut_down", "1"},
                         {"handler", "0"},
                         {"rounds", "1"},
                         {"report", "0"},
                         {"gpu", "0"},
                         {"queue_size", "16384"},
                         {"sizes", "0"},
                         {"schedule", ""},
                         {"stuck", "0"},
                         {"countdown", "0"},
                         {"raise", "0"},
                         {"late", "0"},
                         {"linger", "0"},
                         {"end", "return"}});
  if (options.number("late") && (options.number("destroy") || options.number("shut_down"))) {
    fprintf(stderr, "late= needs destroy=0 and shut_down=0\n");
    return 2;
  }
  std::function<void()>& at_exit = reserve_exit_handler();
  for (unsigned left = options.number("rounds"); left > 0; --left) run(options, left == 1, at_exit);
  end_process(options.text("end"));
}
