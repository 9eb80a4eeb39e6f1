// Loads a roctracer plugin and runs the commands in its arguments. README.md lists them.
#include <dlfcn.h>
#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <deque>
#include <fstream>
#include <functional>
#include <iostream>
#include <map>
#include <thread>
#include <utility>

#include "process.h"
#include "records.h"

namespace {

// The number of records that roctracer's default buffer holds.
constexpr size_t kBatch = 0x200000 / sizeof(roctracer_record_t);

std::deque<std::string> words;
void* plugin;
std::optional<int> expected_result = 0;
uint64_t clock_start = 1000, call_count;
bool is_ahead;

std::string word() {
  if (words.empty()) throw std::runtime_error("a word is missing");
  std::string first = std::move(words.front());
  words.pop_front();
  return first;
}

int64_t number() { return std::stoll(word(), nullptr, 0); }

std::optional<std::string> optional_text() {
  std::string text = word();
  return text == "null" ? std::nullopt : std::optional(text);
}

// These are looked up at load, because a later dlsym could wait for the loader's lock.
std::map<std::string, void*, std::less<>> functions;
#define PLUGIN(name) reinterpret_cast<decltype(&name)>(functions.find(#name)->second)

void check(int result) {
  if (expected_result && result != expected_result)
    throw std::runtime_error("the plugin returned " + std::to_string(result));
}

void stamp(Record& record, uint64_t index) {
  if (getenv("STAND_IN_CLOCK")) {
    roctracer_get_timestamp(&clock_start);
    // GPU work belongs to the latest call, or after `ahead` to the next one.
    index = record.is_activity() ? call_count - !std::exchange(is_ahead, false) : call_count++;
    clock_start -= 1000 * index;
  }
  roctracer_record_t& header = record.header;
  const char* text = record.text ? record.text->c_str() : nullptr;
  header.correlation_id = index + 1;
  header.begin_ns = clock_start + 1000 * index;
  header.end_ns = header.begin_ns + 500;
  header.kernel_name = text;
  if (header.domain == ACTIVITY_DOMAIN_HIP_OPS && header.op == HIP_OP_ID_COPY) header.bytes = 4096;
  if (header.domain == ACTIVITY_DOMAIN_ROCTX) record.as<roctx_api_data_t>().args.message = text;
  if (header.domain == ACTIVITY_DOMAIN_HIP_API)
    record.as<hip_api_data_t>().correlation_id = index + 1;
  if (header.domain == ACTIVITY_DOMAIN_HSA_API)
    record.as<hsa_api_data_t>().correlation_id = index + 1;
}

// Cycles through the records until `count` are delivered.
void deliver(std::vector<Record>& records, size_t count) {
  const auto write_callback = PLUGIN(roctracer_plugin_write_callback_record);
  const auto write_activity = PLUGIN(roctracer_plugin_write_activity_records);
  std::vector<roctracer_record_t> batch;
  for (size_t index = 0, place = 0; index < count; ++index) {
    Record& record = records[place];
    if (++place == records.size()) place = 0;
    stamp(record, index);
    if (!record.is_activity()) {
      check(write_callback(&record.header, record.data));
    } else if (batch.push_back(record.header); batch.size() == kBatch || index + 1 == count) {
      check(write_activity(batch.data(), batch.data() + batch.size()));
      batch.clear();
    }
  }
}

// Its text is freed straight after, as roctracer's is.
void deliver_one(Record record) {
  std::vector<Record> records{std::move(record)};
  deliver(records, 1);
}

void deliver_activity(Record record, const std::function<void(roctracer_record_t&)>& change) {
  stamp(record, 0);
  change(record.header);
  check(PLUGIN(roctracer_plugin_write_activity_records)(&record.header, &record.header + 1));
}

std::string own_file(const std::string& kind) { return std::to_string(getpid()) + "_" + kind; }

void run_commands();

// The library's constructor runs the remaining commands, while the loader's lock is held.
void run_in_constructor() {
  setenv("CONSTRUCTOR", std::to_string(reinterpret_cast<uintptr_t>(run_commands)).c_str(), 1);
  check(!dlopen(CONSTRUCTOR_LIBRARY, RTLD_LAZY));
}

std::vector<std::thread> threads;

void join_threads() {
  for (std::thread& thread : threads) thread.join();
  threads.clear();
}

// A command's words are read left to right, one statement at a time.
const std::map<std::string, void (*)()> kCommands = {
    {"load",
     [] {
       plugin = dlopen(word().c_str(), RTLD_LAZY);
       if (!plugin) throw std::runtime_error(dlerror());
       for (std::string name :
            {"initialize", "finalize", "write_callback_record", "write_activity_records"}) {
         name.insert(0, "roctracer_plugin_");
         functions[name] = dlsym(plugin, name.c_str());
       }
     }},
    {"in_constructor", run_in_constructor},
    {"unload", [] { dlclose(plugin); }},
    {"initialize", [] { check(PLUGIN(roctracer_plugin_initialize)(4, 1)); }},
    {"initialize_as",
     [] {
       const uint32_t major = number();
       check(PLUGIN(roctracer_plugin_initialize)(major, number()));
     }},
    {"finalize",
     [] {
       PLUGIN(roctracer_plugin_finalize)
       ();
     }},
    {"expect",
     [] {
       const std::string result = word();
       expected_result = result == "any" ? std::nullopt : std::optional(std::stoi(result));
     }},
    {"roctx",
     [] {
       Record record(ACTIVITY_DOMAIN_ROCTX, number());
       record.as<roctx_api_data_t>().args.id = number();
       record.text = optional_text();
       deliver_one(record);
     }},
    {"launch",
     [] {
       deliver_one({ACTIVITY_DOMAIN_HIP_API, HIP_API_ID_hipLaunchKernel, optional_text()});
     }},
    {"module",
     [] {
       Record record(ACTIVITY_DOMAIN_HIP_API, HIP_API_ID_hipModuleLoad);
       const std::string path = word();
       record.as<hip_api_data_t>().args.hipModuleLoad.fname = path.c_str();
       deliver_one(record);
     }},
    {"call",
     [] {
       const uint32_t domain = number();
       Record record(domain, number());
       if (domain == ACTIVITY_DOMAIN_HSA_API) record.as<hsa_api_data_t>().uint64_t_retval = 26;
       deliver_one(record);
     }},
    {"kernel",
     [] {
       deliver_one({ACTIVITY_DOMAIN_HIP_OPS, HIP_OP_ID_DISPATCH, optional_text()});
     }},
    {"activity",
     [] {
       const uint32_t domain = number();
       deliver_activity(Record(domain, number()), [](roctracer_record_t& record) {
         record.device_id = number();
         record.correlation_id = number();
       });
     }},
    {"sample",
     [] {
       deliver_activity(Record(ACTIVITY_DOMAIN_HSA_OPS, HSA_OP_ID_RESERVED1),
                        [](roctracer_record_t& record) {
                          record.pc_sample = {3, 77, static_cast<uint64_t>(number())};
                        });
     }},
    {"mix",
     [] {
       auto& records = mix(word());
       const size_t count = number();
       deliver(records, count ? count : records.size());
     }},
    {"thread",
     [] {
       auto& records = mix(word());
       threads.emplace_back([&records, count = number()] { deliver(records, count); });
     }},
    {"join", join_threads},
    {"header_text",
     [] {
       for (Record& record : mix(word())) {
         const char* text =
             hipApiString(hip_api_id_t(record.header.op), &record.as<hip_api_data_t>());
         std::cout << text << "\n";
         free(const_cast<char*>(text));
       }
     }},
    {"time",
     [] {
       auto& records = mix(word());
       const size_t count = number();
       // A machine that has been up for two weeks.
       clock_start = 1'234'567'890'123'456;
       const auto start = std::chrono::steady_clock::now();
       deliver(records, count);
       PLUGIN(roctracer_plugin_finalize)();
       const std::chrono::duration<double, std::nano> taken =
           std::chrono::steady_clock::now() - start;
       std::cout << taken.count() / count << "\n";
     }},
    {"heap", [] { std::cout << mallinfo2().uordblks + mallinfo2().hblkhd << "\n"; }},
    {"do", [] { check(!perform(word())); }},
    {"ahead", [] { is_ahead = true; }},
    {"pid", [] { std::cout << getpid() << std::endl; }},
    {"setenv",
     [] {
       const std::string name = word();
       setenv(name.c_str(), word().c_str(), 1);
     }},
    {"chdir", [] { check(chdir(word().c_str())); }},
    {"create", [] { std::ofstream(own_file(word())) << "theirs\n"; }},
    {"file_limit", [] { check(!limit_file_size(number())); }},
    {"await",
     [] {
       const std::string path = own_file(word());
       await_lines(path, number());
     }},
    {"fork",
     [] {
       const auto end = std::find(words.begin(), words.end(), "parent");
       const pid_t child = fork();
       if (child == 0) {
         for (std::thread& thread : threads) new (&thread) std::thread;
         threads.clear();
         return void(words.erase(end, words.end()));
       }
       words.erase(words.begin(), end + 1);
       if (await_child(child) != 0) throw std::runtime_error("the child failed");
     }},
    {"die_at_exit", [] { atexit([] { _exit(42); }); }},
    {"mark_at_exit", [] { atexit([] {
                            deliver_one({ACTIVITY_DOMAIN_ROCTX, 0, "late"});
                          }); }},
    {"stdout", [] { check(!freopen(word().c_str(), "w", stdout)); }},
    {"close_streams", [] { check(close(STDOUT_FILENO) + close(STDERR_FILENO)); }},
    {"break_pipe",
     [] {
       int ends[2];
       check(pipe(ends) || close(ends[0]) || dup2(ends[1], number()) < 0);
     }},
    {"kill", [] { raise(SIGKILL); }},
};

void run_commands() {
  while (!words.empty()) kCommands.at(word())();
}

}  // namespace

int main(int count, char** arguments) try {
  signal(SIGUSR1, [](int) { exit(0); });
  words.assign(arguments + 1, arguments + count);
  run_commands();
  join_threads();
  return 0;
} catch (const std::exception& error) {
  std::cerr << "tracer-host: " << error.what() << ", " << words.size() << " words from the end\n";
  _exit(3);
}
