#include "definitions.h"

namespace sim {
namespace {

void define_gpu(World& world, Command& command) {
  Gpu gpu;
  gpu.target = command.argument();
  gpu.product = command.option("product").value_or("Stand-in GPU");
  gpu.node = command.number("node").value_or(world.cpus + world.gpus.size());
  gpu.agent_index = command.number("id").value_or(gpu.node);
  world.gpus.push_back(gpu);
}

void define_counter(World& world, Command& command) {
  const std::string name = command.argument();
  world.metrics.erase(name);
  Counter& counter = world.counters[name];
  counter.block = command.option("block").value_or(name);
  counter.instances = command.number("instances").value_or(1);
  counter.block_limit = command.number("limit").value_or(1);
  counter.per_wave = command.number("per_wave").value_or(1);
  counter.only_target = command.option("only").value_or("");
}

void define_metric(World& world, Command& command) {
  const std::string name = command.argument();
  world.counters.erase(name);
  Metric& metric = world.metrics[name];
  metric.numerator = command.argument();
  metric.denominator = command.option("per").value_or("");
  metric.scale = command.number("scale").value_or(1);
}

// Defining a kernel again is an unload and a load that get the same addresses.
void define_kernel(World& world, Command& command) {
  Kernel& kernel = world.kernels[command.argument()];
  const std::string name = command.argument();
  kernel.name.reserve(256);
  kernel.name.assign(name.data(), name.size());
  const auto word_at = [&](size_t offset) -> uint32_t& { return kernel.descriptor[offset / 4]; };
  word_at(44) = command.number("rsrc3").value_or(0);
  word_at(48) = command.number("rsrc1").value_or(0);
  word_at(56) = command.number("properties").value_or(0);
  word_at(80) = command.number("fbar").value_or(0);
  kernel.object =
      command.number("object").value_or(reinterpret_cast<uintptr_t>(&kernel.descriptor));
}

void define_fault(Faults& faults, Command& command) {
  const std::map<std::string, Fault*> by_name = {{"open", &faults.open},
                                                 {"open_lock", &faults.open_lock},
                                                 {"open_signal", &faults.open_signal},
                                                 {"get_data", &faults.get_data},
                                                 {"iterate_info", &faults.iterate_info},
                                                 {"signal", &faults.signal},
                                                 {"function_table", &faults.function_table}};
  const auto found = by_name.find(command.argument());
  if (found == by_name.end()) command.reject("there is no such fault");
  Fault& fault = *found->second;
  fault.calls = 0;
  fault.after = command.number("after").value_or(0);
  fault.times = command.number("times").value_or(UINT64_MAX);
}

std::array<uint32_t, 3> dimensions(Command& command, const std::string& name) {
  const auto sizes = command.numbers(name, 3).value_or(std::vector<uint64_t>{64, 1, 1});
  return {uint32_t(sizes[0]), uint32_t(sizes[1]), uint32_t(sizes[2])};
}

}  // namespace

void add_standard_counters(World& world) {
  world.counters = {
      {"GRBM_COUNT", {"GRBM", 1, 2, 20, ""}},      {"GRBM_CP_BUSY", {"GRBM", 1, 2, 3, ""}},
      {"GRBM_GUI_ACTIVE", {"GRBM", 1, 2, 19, ""}}, {"SQ_INSTS_VALU", {"SQ", 1, 8, 58, ""}},
      {"SQ_WAVES", {"SQ", 1, 8, 1, ""}},           {"TCC_HIT", {"TCC", 16, 4, 7, ""}},
  };
  world.metrics = {
      {"GPUBusy", {100, "GRBM_GUI_ACTIVE", "GRBM_COUNT"}},
      {"VALUInsts", {1, "SQ_INSTS_VALU", "SQ_WAVES"}},
      {"Wavefronts", {1, "SQ_WAVES", ""}},
  };
}

bool define(World& world, Command& command) {
  const std::string verb = command.verb();
  if (verb == "api")
    world.api_major = command.to_number(command.argument());
  else if (verb == "cpus")
    world.cpus = command.to_number(command.argument());
  else if (verb == "gpu")
    define_gpu(world, command);
  else if (verb == "counter")
    define_counter(world, command);
  else if (verb == "metric")
    define_metric(world, command);
  else if (verb == "kernel")
    define_kernel(world, command);
  else if (verb == "fail")
    define_fault(world.faults, command);
  else
    return false;
  return true;
}

Launch parse_launch(const World& world, Command& command) {
  const auto kernel = world.kernels.find(command.argument());
  if (kernel == world.kernels.end()) command.reject("there is no such kernel");
  Launch launch{};
  launch.kernel = &kernel->second;
  launch.grid = dimensions(command, "grid");
  launch.workgroup = dimensions(command, "workgroup");
  launch.lds = command.number("lds").value_or(0);
  launch.scratch = command.number("scratch").value_or(0);
  launch.signal = command.number("signal").value_or(0);
  launch.duration_ns = command.number("ns");
  launch.queue_index = command.number("queue_index");
  launch.thread_id = command.number("tid");
  if (const auto times = command.numbers("times", 4))
    launch.times = {(*times)[0], (*times)[1], (*times)[2], (*times)[3]};
  launch.needs = command.flag("never") ? Launch::kNever : command.number("needs").value_or(0);
  launch.late_results = command.flag("late_results");
  launch.contended = command.flag("contended");
  launch.values = command.marked('@');
  return launch;
}

}  // namespace sim
