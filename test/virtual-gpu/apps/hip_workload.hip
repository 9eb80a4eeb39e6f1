// A HIP program whose dispatches can be told apart: each has its own grid size, so each must show
// SQ_WAVES == grd / 64. Options are described in the README.
#include <dlfcn.h>
#include <hip/hip_ext.h>
#include <hip/hip_runtime.h>

#include <atomic>
#include <chrono>
#include <cmath>
#include <thread>
#include <vector>

#include "check.h"
#include "ending.h"
#include "options.h"
#include "roctx.h"

extern "C" __global__ void plain_c(float* x) { x[threadIdx.x] = 1; }

__global__ void scale(float* x, float factor) { x[threadIdx.x] *= factor; }

namespace linalg::detail {
template <class T, int N>
__global__ void reverse_tile(T* x) {
  __shared__ T tile[N];
  tile[threadIdx.x] = x[threadIdx.x];
  __syncthreads();
  x[threadIdx.x] = tile[N - 1 - threadIdx.x];
}
}  // namespace linalg::detail

namespace {
__global__ void hidden(float* x) { x[threadIdx.x] += 1; }
}  // namespace

template <class Left, class Right>
struct expression_node_with_a_long_name {};
template <class T>
using Twice = expression_node_with_a_long_name<T, T>;

template <class Expression>
__global__ void evaluate(float* x, Expression) {
  x[threadIdx.x] -= 1;
}

namespace {

constexpr unsigned kBlock = 64;
constexpr size_t kBufferBytes = 1 << 20;

struct Lane {
  int gpu;
  hipStream_t stream;
  float* buffer;
};

void launch(unsigned kernel, dim3 grid, const Lane& lane) {
  float* x = lane.buffer;
  switch (kernel % 5) {
    case 0:
      plain_c<<<grid, kBlock, 0, lane.stream>>>(x);
      break;
    case 1:
      scale<<<grid, kBlock, 0, lane.stream>>>(x, 2);
      break;
    case 2:
      linalg::detail::reverse_tile<float, 200><<<grid, kBlock, 0, lane.stream>>>(x);
      break;
    case 3:
      hidden<<<grid, kBlock, 0, lane.stream>>>(x);
      break;
    case 4:
      evaluate<<<grid, kBlock, 0, lane.stream>>>(x, Twice<Twice<Twice<float>>>{});
      break;
  }
  CHECK(hipGetLastError());
}

Lane open_lane(int gpu, bool own_stream) {
  Lane lane{gpu, nullptr, nullptr};
  CHECK(hipSetDevice(gpu));
  if (own_stream) CHECK(hipStreamCreate(&lane.stream));
  CHECK(hipMalloc(&lane.buffer, kBufferBytes));
  return lane;
}

std::vector<Lane> open_lanes(const Options& options) {
  std::vector<Lane> lanes;
  for (unsigned s = 0; s < std::max(options.number("streams"), 1u); ++s) {
    for (unsigned gpu = 0; gpu < options.number("gpus"); ++gpu)
      lanes.push_back(open_lane(gpu, options.number("streams")));
  }
  return lanes;
}

void synchronize(const std::vector<Lane>& lanes) {
  for (const Lane& lane : lanes) {
    CHECK(hipSetDevice(lane.gpu));
    CHECK(hipStreamSynchronize(lane.stream));
  }
}

void copy_both_ways(const Lane& lane) {
  std::vector<char> host(kBufferBytes);
  CHECK(hipMemcpy(lane.buffer, host.data(), kBufferBytes, hipMemcpyHostToDevice));
  CHECK(hipMemcpy(host.data(), lane.buffer, kBufferBytes, hipMemcpyDeviceToHost));
}

// Loads roctracer only when it is needed, as a Python script does.
void call_roctracer(const char* function) {
  void* library = dlopen("libroctracer64.so.4", RTLD_LAZY);
  if (!library) {
    fprintf(stderr, "%s\n", dlerror());
    _exit(3);
  }
  reinterpret_cast<void (*)()>(dlsym(library, function))();
}

void call_roctx(int (*function)(uint64_t)) {
  if (!function) {
    fprintf(stderr, "pause= and resume= need librocprofiler-sdk-roctx.so\n");
    _exit(3);
  }
  function(0);
}

// Launches as RCCL does, and follows the launch with a command that makes HIP's handler wait for
// the event. Returns the time between its two events, which the kernel's own signal gives.
float launch_with_stop_event(const std::string& follower, dim3 grid, const Lane& lane) {
  hipEvent_t start, stop, after;
  for (hipEvent_t* event : {&start, &stop, &after}) CHECK(hipEventCreate(event));
  float* x = lane.buffer;
  void* arguments[] = {&x};
  CHECK(hipExtLaunchKernel(reinterpret_cast<const void*>(plain_c), grid, kBlock, arguments, 0,
                           lane.stream, start, stop, 0));
  if (follower == "record") {
    CHECK(hipEventRecord(after, lane.stream));
  } else if (follower == "callback") {
    CHECK(hipStreamAddCallback(
        lane.stream, [](hipStream_t, hipError_t, void*) {}, nullptr, 0));
  }
  CHECK(hipStreamSynchronize(lane.stream));
  float milliseconds = 0;
  CHECK(hipEventElapsedTime(&milliseconds, start, stop));
  for (hipEvent_t event : {start, stop, after}) CHECK(hipEventDestroy(event));
  return milliseconds;
}

void work(const Options& options, unsigned thread) {
  const unsigned count = options.number("dispatches"), batch = options.number("batch");
  const std::chrono::microseconds pause(options.number("pause_us"));
  const bool annotate = options.number("roctx") && roctxMarkA;
  const std::vector<Lane> lanes = open_lanes(options);
  const std::string stop_event = options.text("stop_event");
  float shortest_ms = INFINITY;

  const uint64_t range = annotate ? roctxRangeStartA("whole run") : 0;
  for (unsigned i = 0; i < options.number("copies"); ++i) copy_both_ways(lanes.back());
  for (unsigned i = 0; i < count; ++i) {
    const Lane& lane = lanes[i % lanes.size()];
    if (lanes.size() > 1) CHECK(hipSetDevice(lane.gpu));
    if (options.text("start") == std::to_string(i)) call_roctracer("roctracer_start");
    if (options.text("stop") == std::to_string(i)) call_roctracer("roctracer_stop");
    if (options.text("pause") == std::to_string(i)) call_roctx(roctxProfilerPause);
    if (options.text("resume") == std::to_string(i)) call_roctx(roctxProfilerResume);
    if (annotate) roctxRangePushA(i % 2 ? "odd \"step\", quoted" : "even step");
    if (stop_event == "0") {
      launch(i, 1 + thread * count + i, lane);
    } else {
      shortest_ms =
          std::min(shortest_ms, launch_with_stop_event(stop_event, 1 + thread * count + i, lane));
    }
    if (annotate) roctxRangePop();
    if (batch && (i + 1) % batch == 0) synchronize(lanes);
    if (pause.count()) std::this_thread::sleep_for(pause);
  }
  if (stop_event != "0") printf("shortest event time: %.0f us\n", shortest_ms * 1000);
  if (options.number("huge")) launch(0, dim3(1024, 65535, 3), lanes.back());
  if (annotate) {
    roctxMarkA("all launched");
    roctxRangeStop(range);
  }
  if (options.number("wait")) synchronize(lanes);

  if (options.number("streams") && options.number("wait"))
    for (const Lane& lane : lanes) CHECK(hipStreamDestroy(lane.stream));
}

enum class Lingering { no, yes, asked_to_stop };
std::atomic<Lingering> lingering{Lingering::no};

void start_lingering(unsigned first_grid) {
  lingering = Lingering::yes;
  linger([=, lane = open_lane(0, true)](unsigned i) {
    if (lingering == Lingering::asked_to_stop) {
      lingering = Lingering::no;
      for (;;) pause();
    }
    launch(i, first_grid + i, lane);
    if (i % kLingerBatch == kLingerBatch - 1) CHECK(hipStreamSynchronize(lane.stream));
  });
}

// HIP's own exit handler unregisters the kernels, after which a launch fails or crashes.
void stop_lingering() {
  if (lingering == Lingering::yes) lingering = Lingering::asked_to_stop;
  while (lingering != Lingering::no) usleep(50);
}

// Starts what late= and linger= ask for, and returns the work of the exit handler.
std::function<void()> prepare_exit(const Options& options) {
  const unsigned next_grid = 1 + options.number("threads") * options.number("dispatches");
  const unsigned late = options.number("late");
  if (options.number("linger")) start_lingering(next_grid + late);
  if (!late) return stop_lingering;

  // Loads the code object now, while the statics that loading needs are alive.
  const Lane lane = open_lane(0, false);
  hipFuncAttributes attributes;
  CHECK(hipFuncGetAttributes(&attributes, reinterpret_cast<const void*>(plain_c)));
  return [=] {
    // This needs a new thread: exit() has already destroyed this one's thread-local HIP state.
    std::thread([=] {
      for (unsigned i = 0; i < late; ++i) launch(i, next_grid + i, lane);
    }).join();
    stop_lingering();
  };
}

}  // namespace

int main(int argc, char** argv) {
  const Options options(argc, argv,
                        {{"dispatches", "5"},
                         {"threads", "1"},
                         {"streams", "0"},
                         {"gpus", "1"},
                         {"batch", "0"},
                         {"pause_us", "0"},
                         {"copies", "0"},
                         {"roctx", "0"},
                         {"huge", "0"},
                         {"stop_event", "0"},
                         {"start", "never"},
                         {"stop", "never"},
                         {"pause", "never"},
                         {"resume", "never"},
                         {"wait", "1"},
                         {"late", "0"},
                         {"linger", "0"},
                         {"end", "return"}});
  std::function<void()>& at_exit = reserve_exit_handler();
  CHECK(hipInit(0));

  std::vector<std::thread> others;
  for (unsigned t = 1; t < options.number("threads"); ++t)
    others.emplace_back(work, std::cref(options), t);
  work(options, 0);
  for (std::thread& thread : others) thread.join();

  at_exit = prepare_exit(options);
  end_process(options.text("end"));
}
