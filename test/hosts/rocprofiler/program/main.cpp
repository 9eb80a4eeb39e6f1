// sim-program SCRIPT: a GPU program that does what its script says, on the stand-in host.
#include <dlfcn.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <thread>

#include "definitions.h"
#include "idle.h"
#include "process.h"
#include "report.h"
#include "script.h"

namespace sim {
namespace {

using namespace std::chrono_literals;

struct Program {
  World world;
  void* host = nullptr;
  Runtime* runtime = nullptr;
  std::vector<std::thread> threads;
  std::vector<Command> at_exit;
};

// It is never destroyed: exit handlers, and threads that run on through the exit, still use it.
Program& program = *new Program;

void run(Command command);

Runtime& runtime(const Command& command) {
  if (!program.runtime) command.reject("init must come first");
  return *program.runtime;
}

uint64_t number_argument(Command& command) { return command.to_number(command.argument()); }

void run_script(const std::string& path) {
  for (Command& command : read_script(path)) run(std::move(command));
}

void init(Command& command) {
  if (program.world.gpus.empty()) run({"the default", {"gpu", "gfx90a"}});
  const std::string path = command.option("host").value_or(STAND_IN);
  const int scope = command.flag("global") ? RTLD_GLOBAL : RTLD_LOCAL;
  program.host = dlopen(path.c_str(), RTLD_NOW | scope);
  if (!program.host) command.reject(dlerror());
  const auto start = reinterpret_cast<decltype(&sim_init)>(dlsym(program.host, "sim_init"));
  if (!start) command.reject("this host is not the stand-in");
  program.runtime = start(&program.world);
}

void shut_down(Command& command) {
  runtime(command).shut_down();
  program.runtime = nullptr;
  dlclose(program.host);
}

void create_queue(Command& command) {
  runtime(command).create_queue(command.number("gpu").value_or(0),
                                command.number("size").value_or(4096));
}

void dispatch(Command& command) {
  const auto launch = std::make_shared<const Launch>(parse_launch(program.world, command));
  const uint32_t queue = command.number("queue").value_or(0);
  const uint64_t count = command.number("count").value_or(1);
  const uint64_t step = command.number("step").value_or(0);
  const uint64_t batch = command.number("batch").value_or(UINT64_MAX);
  command.finish();
  for (uint64_t done = 0; done < count;) {
    runtime(command).dispatch(queue, launch, done * step);
    if (++done % batch == 0) runtime(command).wait_for_kernels(queue);
  }
}

void barriers(Command& command) {
  const uint64_t count = number_argument(command);
  runtime(command).barriers(command.number("queue").value_or(0), count);
}

void join_threads(Command&) {
  for (std::thread& thread : program.threads) thread.join();
  program.threads.clear();
}

void at_exit(Command& command) {
  program.at_exit.push_back(command.rest());
  atexit([] {
    Command newest = std::move(program.at_exit.back());
    program.at_exit.pop_back();
    run(std::move(newest));
  });
}

// The child runs the rest of the line and calls exit. The parent waits for it.
void fork_child(Command& command) {
  Command inner = command.rest();
  fflush(stdout);
  const pid_t child = fork();
  if (child == 0) {
    run(std::move(inner));
    exit(0);
  }
  printf("sim: child=%d\n", await_child(child));
}

void limit_files(Command& command) {
  if (!limit_file_size(number_argument(command))) command.reject("the limit is refused");
}

void change_folder(Command& command) {
  if (chdir(command.argument().c_str()) != 0) command.reject("there is no such folder");
}

// Standard output must be a file.
void await_line(Command& command) {
  const std::string wanted = command.argument();
  for (;; std::this_thread::sleep_for(1ms)) {
    std::ifstream output("/proc/self/fd/1");
    for (std::string line; std::getline(output, line);)
      if (line == wanted) return;
  }
}

// The tool writes a record a moment after its kernel's end, on a thread of its own.
void settle(Command& command) {
  runtime(command).wait_for_handlers();
  await_idle_threads();
}

void await_signal(Command& command) {
  const uint64_t name = number_argument(command);
  runtime(command).wait_for_signal(name, command.number("value").value_or(0));
}

void await_callbacks(Command& command) {
  const uint64_t wanted = number_argument(command);
  while (program.world.statistics.callbacks_running < wanted) std::this_thread::sleep_for(1ms);
}

void (*action(const std::string& verb))(Command&) {
  static const auto& actions = *new std::map<std::string, void (*)(Command&)>{
      {"init", init},
      {"shut_down", shut_down},
      {"queue", create_queue},
      {"destroy_queue", [](Command& c) { runtime(c).destroy_queue(number_argument(c)); }},
      {"dispatch", dispatch},
      {"barriers", barriers},
      {"copy", [](Command& c) { runtime(c).copy(); }},
      {"start_callbacks", [](Command& c) { runtime(c).start_callbacks(); }},
      {"block_handler_thread", [](Command& c) { runtime(c).block_handler_thread(); }},
      {"times_off", [](Command& c) { runtime(c).turn_times_off(number_argument(c)); }},
      {"failing_call", [](Command& c) { runtime(c).make_failing_call(); }},

      {"hold", [](Command& c) { runtime(c).set_scheduling(Scheduling::kHeld); }},
      {"on_demand", [](Command& c) { runtime(c).set_scheduling(Scheduling::kOnDemand); }},
      {"release", [](Command& c) { runtime(c).set_scheduling(Scheduling::kImmediate); }},
      {"wait", [](Command& c) { runtime(c).wait_for_kernels({}); }},
      {"settle", settle},
      {"await_line", await_line},
      {"await_idle", [](Command&) { await_idle_threads(); }},
      {"await_signal", await_signal},
      {"await_callbacks", await_callbacks},
      {"sleep", [](Command& c) { std::this_thread::sleep_for(1ms * number_argument(c)); }},

      {"print", [](Command& c) { puts(c.argument().c_str()); }},
      {"do", [](Command& c) { perform(c.argument()) ? void() : c.reject("it has failed"); }},
      {"report", [](Command&) { print_report(program.world); }},
      {"include", [](Command& c) { run_script(c.argument()); }},
      {"thread", [](Command& c) { program.threads.emplace_back(run, c.rest()); }},
      {"join", join_threads},
      {"at_exit", at_exit},
      {"fork", fork_child},
      {"chdir", change_folder},
      {"limit_files", limit_files},
      {"exit", [](Command& c) { exit(number_argument(c)); }},
      {"_exit", [](Command& c) { _exit(number_argument(c)); }},
      {"abort", [](Command&) { abort(); }},
      {"raise", [](Command& c) { raise(number_argument(c)); }},
      {"exit_on", [](Command& c) { signal(number_argument(c), [](int number) { exit(number); }); }},
  };
  const auto found = actions.find(verb);
  return found == actions.end() ? nullptr : found->second;
}

void run(Command command) {
  if (const auto act = action(command.verb()))
    act(command);
  else if (!define(program.world, command))
    command.reject("there is no such command");
  command.finish();
}

}  // namespace
}  // namespace sim

int main(int count, char** arguments) {
  if (count != 2) {
    fputs("usage: sim-program SCRIPT\n", stderr);
    return 2;
  }
  sim::add_standard_counters(sim::program.world);
  sim::run_script(arguments[1]);
}
