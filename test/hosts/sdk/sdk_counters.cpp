// The counters of the stand-in for the sdk: their formulas, limits and records.
#include <algorithm>
#include <cstdlib>
#include <map>
#include <numeric>
#include <optional>
#include <set>
#include <sstream>

#include "catalogue.h"
#include "sdk.h"

namespace stand_in {
namespace {

// A record's id has the counter in its top 16 bits, and 6 bits for each dimension, as in sdk 1.0.
constexpr uint64_t kShaderEngine = 3, kInstance = 7;
constexpr int kCounterShift = 48, kDimensionBits = 6;
constexpr int shift_of(uint64_t dimension) { return (dimension - 1) * kDimensionBits; }

using Dimension = rocprofiler_counter_record_dimension_info_t;

struct Counter {
  std::string target, name, formula;
  const Block* block = nullptr;
  uint32_t event = 0;
  std::optional<double> constant = {};
  std::vector<const Dimension*> dimensions = {new Dimension{"DIMENSION_INSTANCE", 1, kInstance}};

  // One for each shader engine of each instance.
  std::vector<double> values(uint64_t waves) const {
    std::vector<double> all;
    for (uint32_t instance = 0; instance < block->instances; ++instance) {
      const uint64_t weight = 2 + event + 3 * instance + 5 * block->id;
      const uint64_t total = name == "SQ_WAVES" ? waves : waves * weight;
      for (uint32_t engine = 0, engines = block->shader_engines; engine < engines; ++engine)
        all.push_back(total / engines + (engine < total % engines));
    }
    return all;
  }
};

auto& mutex = *new std::recursive_mutex;
// A client's own definitions count only if they come before the first use of any counter.
auto& appended = *new std::string;
bool is_loaded;

// This reads only as much YAML as it must: one key on each line, and lists in brackets.
void add_appended(std::deque<Counter>& all, const std::string& target) {
  std::istringstream lines(appended);
  std::map<std::string, std::string> values;
  for (std::string key, value; getline(lines >> std::ws, key, ':') && getline(lines, value);) {
    values[key] = value.erase(0, 1);
    if (values["- architectures"].find(target) == key.npos) continue;
    if (key == "expression") all.push_back({target, values["- name"], value});
    for (const Block& block : kBlocks)
      if (key == "event" && values["block"] == block.name)
        all.push_back({target, values["- name"], "", &block, uint32_t(stoi(value))});
  }
}

void add_counters(std::deque<Counter>& all, const std::string& target) {
  const bool is_new = target == "gfx942" || target == "gfx950";
  const auto renamed = [&](std::string text) {
    for (size_t at; is_new && (at = text.find("_EA_")) != text.npos;) text.replace(at, 4, "_EA0_");
    return text;
  };
  for (const Block& block : kBlocks) {
    std::istringstream words(block.events);
    for (std::string word, event; words >> word >> event;) {
      const std::string name = renamed(block.name + ("_" + word));
      Counter& counter = all.emplace_back(Counter{target, name, "", &block, uint32_t(stoi(event))});
      counter.dimensions = {new Dimension{"DIMENSION_INSTANCE", block.instances, kInstance}};
      if (const uint32_t engines = block.shader_engines; engines > 1)
        counter.dimensions.push_back(
            new Dimension{"DIMENSION_SHADER_ENGINE", engines, kShaderEngine});
      if (block.instances > 1) all.push_back({target, name + "_sum", "reduce(" + name + ",sum)"});
    }
  }
  for (const Derived& derived : kDerived)
    if (!is_new || !derived.is_old) all.push_back({target, derived.name, renamed(derived.formula)});
  for (const Constant& constant : kConstants)
    all.push_back({target, constant.name, "", nullptr, 0, constant.value});
  add_appended(all, target);
}

// A counter's id is its place here.
std::deque<Counter>& counters() {
  static auto& all = *[] {
    auto* all = new std::deque<Counter>(1);
    is_loaded = true;
    for (const auto& target : std::set(machine().targets.begin(), machine().targets.end()))
      add_counters(*all, target);
    return all;
  }();
  return all;
}

const Counter* find_counter(const std::string& target, const std::string& name) {
  for (const Counter& counter : counters())
    if (counter.target == target && counter.name == name) return &counter;
  return nullptr;
}

const std::string* target_of(rocprofiler_agent_id_t agent) {
  const uint64_t gpu = agent - kFirstAgent - 1;
  return gpu < machine().targets.size() ? &machine().targets[gpu] : nullptr;
}

// Evaluates formulas, and notes the events that they need. As in the sdk, a bad one ends the
// process.
struct Evaluator {
  const std::string& target;
  uint64_t waves;
  // The flag says whether the event is accumulated.
  std::set<std::pair<const Counter*, bool>> events = {};

  std::vector<double> values(const Counter& counter) {
    if (counter.constant) return {*counter.constant};
    if (counter.block) return count(counter, false);
    const char* text = counter.formula.c_str();
    const double value = sum(text);
    if (*text) throw kBadFormula;
    return {value};
  }

 private:
  // sdk 1.0 mixes up the two if a counter is collected both plainly and accumulated.
  std::vector<double> count(const Counter& counter, bool is_accumulated) {
    events.insert({&counter, is_accumulated});
    return counter.values(events.count({&counter, !is_accumulated}) ? 2 * waves : waves);
  }

  static bool skip(const char*& text, const char* token) {
    text += strspn(text, " ");
    return !strncmp(text, token, strlen(token)) && (text += strlen(token));
  }

  const Counter& named(const char*& text) {
    const char* begin = text;
    while (isalnum(*text) || *text == '_') ++text;
    const Counter* counter = find_counter(target, {begin, text});
    if (!counter) throw kBadFormula;
    return *counter;
  }

  // The virtual GPU counts an accumulated event like any other.
  std::vector<double> operand(const char*& text) {
    if (!skip(text, "accumulate(")) return values(named(text));
    const Counter& counter = named(text);
    if (!counter.block || !skip(text, ",") || !skip(text, "HIGH_RES)")) throw kBadFormula;
    return count(counter, true);
  }

  double factor(const char*& text) {
    if (skip(text, "(")) {
      const double value = sum(text);
      return skip(text, ")") ? value : throw kBadFormula;
    }
    if (isdigit(*text)) return strtod(text, const_cast<char**>(&text));
    const bool is_reduced = skip(text, "reduce(");
    const std::vector<double> all = operand(text);
    const double total = std::accumulate(all.begin(), all.end(), 0.0);
    if (is_reduced ? skip(text, ",sum)") : all.size() == 1) return total;
    if (skip(text, ",avr)")) return total / all.size();
    if (skip(text, ",max)")) return *std::max_element(all.begin(), all.end());
    throw kBadFormula;
  }

  double product(const char*& text) {
    double value = factor(text);
    for (bool times; (times = skip(text, "*")) || skip(text, "/");)
      value = times ? value * factor(text) : value / factor(text);
    return value;
  }

  double sum(const char*& text) {
    double value = product(text);
    for (bool plus; (plus = skip(text, "+")) || skip(text, "-");)
      value += plus ? product(text) : -product(text);
    return value;
  }
};

auto& configs = *new std::map<rocprofiler_counter_config_id_t, std::shared_ptr<CounterConfig>>;
uint64_t configs_made;

template <class Info>
void describe(rocprofiler_counter_id_t id, Info& info) {
  const Counter& counter = counters()[id];
  info.id = id;
  info.name = counter.name.c_str();
  info.description = "The stand-in makes this up.";
  info.block = counter.block ? counter.block->name : "";
  info.expression = counter.formula.c_str();
  info.is_constant = counter.constant.has_value();
  info.is_derived = !counter.formula.empty();
}

}  // namespace

struct CounterConfig {
  rocprofiler_agent_id_t agent;
  std::vector<rocprofiler_counter_id_t> counters;
  decltype(Evaluator::events) events = {};
  std::optional<uint64_t> first_waves = {};
};

// As in the sdk, a config that is unknown ends the process.
std::shared_ptr<CounterConfig> find_config(rocprofiler_counter_config_id_t id) {
  const std::lock_guard lock(mutex);
  return configs.at(id);
}

std::vector<rocprofiler_counter_record_t> read_counters(
    CounterConfig& config, const rocprofiler_kernel_dispatch_info_t& info) {
  if (config.agent != info.agent_id) abort();
  const std::lock_guard lock(mutex);
  const auto [x, y, z] = info.grid_size;
  uint64_t waves = (uint64_t(x) * y * z + 63) / 64 + (machine().fault == "wrong_counters");
  if (machine().fault == "stale_counters")
    config.first_waves = waves = config.first_waves.value_or(waves);
  std::vector<rocprofiler_counter_record_t> records;
  for (const rocprofiler_counter_id_t id : config.counters) {
    const Counter& counter = counters()[id];
    const uint64_t engines = counter.block ? counter.block->shader_engines : 1;
    uint64_t at = 0;
    for (const double value : Evaluator{counter.target, waves, config.events}.values(counter)) {
      const uint64_t place = at / engines << shift_of(kInstance) | at % engines
                                                                       << shift_of(kShaderEngine);
      records.push_back({id << kCounterShift | place, value, info.dispatch_id, 0, info.agent_id});
      ++at;
    }
  }
  return records;
}

}  // namespace stand_in

using namespace stand_in;

Status rocprofiler_iterate_agent_supported_counters(rocprofiler_agent_id_t agent,
                                                    rocprofiler_available_counters_cb_t visit,
                                                    void* data) {
  const std::lock_guard lock(mutex);
  if (!target_of(agent)) return kNoAgent;
  std::vector<rocprofiler_counter_id_t> ids;
  for (size_t id = 0; id < counters().size(); ++id)
    if (counters()[id].target == *target_of(agent)) ids.push_back(id);
  return visit(agent, ids.data(), ids.size(), data);
}

Status rocprofiler_query_counter_info(rocprofiler_counter_id_t id,
                                      rocprofiler_counter_info_version_id_t version, void* out) {
  const std::lock_guard lock(mutex);
  if (id >= counters().size()) return kNoCounter;
  if (version == ROCPROFILER_COUNTER_INFO_VERSION_0)
    return describe(id, *static_cast<rocprofiler_counter_info_v0_t*>(out)), kOk;
  auto& info = *static_cast<rocprofiler_counter_info_v1_t*>(out) = {};
  describe(id, info);
  info.size = sizeof info;
  info.dimensions_count = counters()[id].dimensions.size();
  info.dimensions = counters()[id].dimensions.data();
  return kOk;
}

Status rocprofiler_load_counter_definition(const char* yaml, size_t length,
                                           rocprofiler_counter_flag_t flag) {
  const std::lock_guard lock(mutex);
  if (is_loaded || flag != ROCPROFILER_COUNTER_FLAG_APPEND_DEFINITION)
    return ROCPROFILER_STATUS_ERROR;
  return appended.assign(yaml, length), kOk;
}

Status rocprofiler_create_counter_config(rocprofiler_agent_id_t agent,
                                         rocprofiler_counter_id_t* ids, size_t count,
                                         rocprofiler_counter_config_id_t* id) {
  const std::lock_guard lock(mutex);
  if (!target_of(agent)) return kNoAgent;
  std::vector wanted(ids, ids + count);
  // As in the sdk, the counters of a config that is passed in are added.
  if (configs.count(*id))
    wanted.insert(wanted.end(), configs[*id]->counters.begin(), configs[*id]->counters.end());
  CounterConfig config{agent, {}};
  Evaluator evaluator{*target_of(agent), 1};
  for (const rocprofiler_counter_id_t counter : wanted) {
    if (counter >= counters().size()) return kNoCounter;
    if (counters()[counter].target != evaluator.target) return kNotForAgent;
    if (std::count(config.counters.begin(), config.counters.end(), counter)) continue;
    config.counters.push_back(counter);
    evaluator.values(counters()[counter]);
  }
  std::map<const Block*, uint32_t> used;
  for (const auto& [event, is_accumulated] : evaluator.events)
    if (++used[event->block] > event->block->limit) return kExceedsLimit;
  config.events = evaluator.events;
  configs[*id = ++configs_made] = std::make_shared<CounterConfig>(config);
  return kOk;
}

Status rocprofiler_destroy_counter_config(rocprofiler_counter_config_id_t id) {
  const std::lock_guard lock(mutex);
  return configs.erase(id), kOk;
}

Status rocprofiler_query_record_counter_id(uint64_t record, rocprofiler_counter_id_t* id) {
  return *id = record >> kCounterShift, kOk;
}

Status rocprofiler_query_record_dimension_position(uint64_t record, uint64_t dimension,
                                                   size_t* position) {
  return *position = record >> shift_of(dimension) & ((1 << kDimensionBits) - 1), kOk;
}
