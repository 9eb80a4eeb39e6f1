// A HIP program with one planted performance problem, or with its cure. It prints by how much its
// loop took longer than its kernels, which is what the problem costs. See the README.
#include <fcntl.h>
#include <hip/hip_runtime.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <functional>
#include <thread>
#include <vector>

#include "check.h"
#include "options.h"
#include "roctx.h"

__global__ void step() {}

namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr size_t kLargeBytes = 32 << 20;

void launch(hipStream_t stream = nullptr) { step<<<1024, 64, 0, stream>>>(); }

void in_range(const char* name, const std::function<void()>& work) {
  if (roctxRangePushA) roctxRangePushA(name);
  work();
  if (roctxRangePop) roctxRangePop();
}

// Sleeping is too coarse for short times.
void spin(Clock::duration time) {
  for (const auto end = Clock::now() + time; Clock::now() < end;) {
  }
}

unsigned variable(const char* name, unsigned fallback) {
  const char* value = getenv(name);
  return value ? atoi(value) : fallback;
}

// The ranks count their arrivals in a file that they share, so the program needs no MPI library.
void barrier() {
  static auto* const arrivals = [] {
    const int file = open("barrier", O_RDWR | O_CREAT, 0600);
    if (file < 0 || ftruncate(file, 4) != 0) abort();
    void* address = mmap(nullptr, 4, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (address == MAP_FAILED) abort();
    return static_cast<std::atomic<unsigned>*>(address);
  }();
  const unsigned size = variable("OMPI_COMM_WORLD_SIZE", 1);
  const unsigned goal = (arrivals->fetch_add(1) / size + 1) * size;
  while (*arrivals < goal) std::this_thread::sleep_for(50us);
}

struct Program {
  const std::string problem;
  const bool is_cured;
  const unsigned iterations;
  void* device = nullptr;
  void* pinned = nullptr;
  std::vector<char> pageable = std::vector<char>(kLargeBytes, 1);
  hipStream_t streams[2] = {};
  hipEvent_t events[2] = {};
  Clock::duration lateness = {};

  void set_up() {
    for (int at : {1, 0}) {
      CHECK(hipSetDevice(problem == "stream" ? at : 0));
      CHECK(hipStreamCreateWithFlags(&streams[at], hipStreamNonBlocking));
      CHECK(hipEventCreateWithFlags(&events[at], hipEventDisableTiming));
    }
    CHECK(hipMalloc(&device, kLargeBytes));
    CHECK(hipHostMalloc(&pinned, kLargeBytes));
    CHECK(hipMemcpy(device, pinned, kLargeBytes, hipMemcpyHostToDevice));
  }

  void iterate(unsigned iteration) {
    if (problem == "host") {
      launch();
      if (!is_cured) CHECK(hipDeviceSynchronize());
      in_range("load", [] { std::this_thread::sleep_for(5ms); });
    } else if (problem == "launch") {
      spin(100us);
      launch();
    } else if (problem == "sync") {
      launch();
      if (!is_cured) CHECK(hipStreamSynchronize(nullptr));
    } else if (problem == "allocation") {
      void* buffer = nullptr;
      if (!is_cured) CHECK(hipMalloc(&buffer, kLargeBytes));
      launch();
      if (!is_cured) CHECK(hipFree(buffer));
    } else if (problem == "small_copies") {
      launch();
      if (!is_cured || iteration + 1 == iterations)
        CHECK(hipMemcpy(pinned, device, 32 << 10, hipMemcpyDeviceToHost));
    } else if (problem == "pageable") {
      launch(streams[0]);
      CHECK(hipMemcpyAsync(device, is_cured ? pinned : pageable.data(), kLargeBytes,
                           hipMemcpyHostToDevice, streams[is_cured]));
    } else if (problem == "stream") {
      for (int at : {0, 1}) {
        CHECK(hipSetDevice(at));
        if (!is_cured) CHECK(hipStreamWaitEvent(streams[at], events[1 - at], 0));
        launch(streams[at]);
        if (!is_cured) CHECK(hipEventRecord(events[at], streams[at]));
      }
    } else if (problem == "outlier") {
      launch();
      if (!is_cured && iteration == iterations / 2) {
        CHECK(hipDeviceSynchronize());
        std::this_thread::sleep_for(300ms);
      }
    } else if (problem == "rank") {
      const auto begin = Clock::now();
      if (!is_cured && variable("OMPI_COMM_WORLD_RANK", 0) == 1)
        in_range("load", [] { std::this_thread::sleep_for(20ms); });
      lateness += Clock::now() - begin;
      launch();
      // HIP spins while it waits, so with more ranks than cores one would be late for want of a
      // core.
      while (hipStreamQuery(nullptr) == hipErrorNotReady) std::this_thread::sleep_for(200us);
      in_range("barrier", barrier);
    } else if (problem == "startup") {
      if (!is_cured && iteration == 0) in_range("load", [] { std::this_thread::sleep_for(1s); });
      launch();
    } else {
      abort();
    }
  }
};

}  // namespace

int main(int argc, char** argv) {
  const Options options(argc, argv, {{"problem", "host"}, {"cured", "0"}, {"iterations", "50"}});
  Program program{options.text("problem"), options.number("cured") != 0,
                  options.number("iterations")};
  program.set_up();
  // Loading a kernel's code is start-up, which is no part of the other problems.
  if (program.problem != "startup") {
    for (hipStream_t stream : {hipStream_t{}, program.streams[0], program.streams[1]})
      launch(stream);
    for (hipStream_t stream : {hipStream_t{}, program.streams[0], program.streams[1]})
      CHECK(hipStreamSynchronize(stream));
  }
  if (program.problem == "rank") barrier();

  const auto begin = Clock::now();
  for (unsigned at = 0; at < program.iterations; ++at) program.iterate(at);
  for (hipStream_t stream : {hipStream_t{}, program.streams[0], program.streams[1]})
    CHECK(hipStreamSynchronize(stream));
  const long long kernels_ns = 1ll * program.iterations * variable("VGPU_KERNEL_NS", 10'000);
  const long long lost_ns = (Clock::now() - begin) / 1ns - kernels_ns;
  // The barrier has a cost of its own, which the cured program pays too.
  printf("lost_ns=%lld\n", program.problem == "rank" ? program.lateness / 1ns : lost_ns);
}
