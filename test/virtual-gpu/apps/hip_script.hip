// A HIP program whose arguments are commands, run in order. Most of them are ways to end.
//
//   setenv NAME VALUE    launch COUNT    sync    sleep MILLISECONDS
//   device NUMBER, stream     Later launches go to that GPU, or to a new stream.
//   block                     The stream never gets past this point.
//   callback                  After 300 ms, a stream callback needs a static object to be alive.
//   watchdog STATUS           After 100 ms, another thread calls _exit.
//   mark TEXT, start          Calls roctxMarkA or roctracer_start.
//   do sh:COMMAND             Runs a shell command.
//   do LIBRARY:FUNCTION[:ARG] Calls a function that dlsym finds.
//   hipProfilerStart, hipProfilerStop    Linked calls, whose results are printed.
//   waves COUNT, copy         Later kernels have so many wavefronts; copies 1 MiB to the GPU.
//   time COUNT                Launches, waits after every 64, and prints the cost of each.
//   memory                    Prints the resident memory.
//   hsa_round                 Starts the HSA runtime and shuts it down.
//   thread                    A new thread runs the remaining commands.
//   fork, vfork               A child calls exit or _exit, and must end with its own status.
//   await KIND LINES          Waits until this process's raw file of that kind has so many lines.
//   exec FILE                 Goes on with the commands if that fails.
//   exit, _exit, quick_exit, _exit_in_handler, kill
#include <dlfcn.h>
#include <hip/hip_runtime.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>

#include "process.h"

__global__ void step() {}

namespace {

constexpr int kChildStatus = 7;
pid_t parent;
hipStream_t stream;
int waves = 1;

void require(bool holds, const std::string& what) {
  if (holds) return;
  fprintf(stderr, "hip_script: %s failed\n", what.c_str());
  abort();
}

template <class Function>
Function* function(const char* library, const char* name) {
  void* address = dlsym(dlopen(library, RTLD_LAZY), name);
  require(address, name);
  return reinterpret_cast<Function*>(address);
}

void run(char** words) {
  while (*words) {
    const std::string command = *words++;
    const auto check = [&](hipError_t status) { require(status == hipSuccess, command); };
    if (command == "setenv") {
      setenv(words[0], words[1], 1);
      words += 2;
    } else if (command == "launch") {
      for (int left = atoi(*words++); left > 0; --left) step<<<waves, 64, 0, stream>>>();
    } else if (command == "sync") {
      check(hipDeviceSynchronize());
    } else if (command == "sleep") {
      usleep(atoi(*words++) * 1000);
    } else if (command == "device") {
      check(hipSetDevice(atoi(*words++)));
    } else if (command == "stream") {
      check(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
    } else if (command == "block") {
      const auto forever = [](hipStream_t, hipError_t, void*) { pause(); };
      check(hipStreamAddCallback(stream, forever, nullptr, 0));
    } else if (command == "callback") {
      static std::atomic<bool> is_alive{true};
      atexit([] { is_alive = false; });
      const auto late = [](hipStream_t, hipError_t, void*) {
        usleep(300'000);
        require(is_alive, "the callback");
      };
      check(hipStreamAddCallback(stream, late, nullptr, 0));
    } else if (command == "watchdog") {
      std::thread([status = atoi(*words++)] {
        usleep(100'000);
        _exit(status);
      }).detach();
    } else if (command == "mark") {
      function<void(const char*)>("libroctx64.so.4", "roctxMarkA")(*words++);
    } else if (command == "start") {
      function<void()>("libroctracer64.so.4", "roctracer_start")();
    } else if (command == "do") {
      require(perform(*words), *words);
      ++words;
    } else if (command == "hipProfilerStart" || command == "hipProfilerStop") {
#pragma clang diagnostic ignored "-Wdeprecated-declarations"
      const hipError_t status = command.back() == 't' ? hipProfilerStart() : hipProfilerStop();
      printf("%s=%d\n", command.c_str(), status);
    } else if (command == "time") {
      const int count = atoi(*words++);
      const auto start = std::chrono::steady_clock::now();
      for (int done = 1; done <= count; ++done) {
        step<<<waves, 64, 0, stream>>>();
        if (done % 64 == 0) check(hipDeviceSynchronize());
      }
      const std::chrono::nanoseconds taken = std::chrono::steady_clock::now() - start;
      printf("wall_ns=%.1f\n", double(taken.count()) / count);
    } else if (command == "memory") {
      printf("resident_kb=%ld\n", memory_kb("VmRSS:"));
    } else if (command == "waves") {
      waves = atoi(*words++);
    } else if (command == "copy") {
      static char bytes[1 << 20];
      void* buffer = nullptr;
      check(hipMalloc(&buffer, sizeof bytes));
      check(hipMemcpy(buffer, bytes, sizeof bytes, hipMemcpyHostToDevice));
    } else if (command == "hsa_round") {
      for (const char* name : {"hsa_init", "hsa_shut_down"})
        require(function<int()>("libhsa-runtime64.so.1", name)() == 0, name);
    } else if (command == "thread") {
      return std::thread(run, words).join();
    } else if (command == "fork") {
      fflush(stdout);
      const pid_t child = fork();
      if (child == 0) exit(kChildStatus);
      require(await_child(child) == kChildStatus, command);
    } else if (command == "vfork") {
      const pid_t child = vfork();
      if (child == 0) _exit(kChildStatus);
      require(await_child(child) == kChildStatus, command);
    } else if (command == "await") {
      const std::string name = std::to_string(getpid()) + "_" + words[0];
      await_lines(getenv("ROCP_OUTPUT_DIR") + ("/" + name), atol(words[1]));
      words += 2;
    } else if (command == "exec") {
      execl(words[0], words[0], nullptr);
      ++words;
    } else if (command == "exit") {
      exit(0);
    } else if (command == "_exit") {
      _exit(0);
    } else if (command == "quick_exit") {
      quick_exit(0);
    } else if (command == "_exit_in_handler") {
      signal(SIGUSR1, [](int) { _exit(0); });
      raise(SIGUSR1);
    } else {
      require(command == "kill" && raise(SIGKILL) == 0, command);
    }
  }
}

}  // namespace

int main(int, char** arguments) {
  parent = getpid();
  // This handler is older than ROCm's, so it runs after them. Its text stays in stdout's buffer.
  atexit([] {
    if (getpid() != parent) printf("the child's exit handler ran;");
  });
  run(arguments + 1);
}
