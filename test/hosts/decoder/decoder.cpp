// A decoder whose traces are scripts: words separated by blanks. README.md lists them.
// It is built once for each interface: OLDER, CURRENT and EXTENDED.

#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iostream>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

#include "records.h"

#ifdef OLDER
#define EXPORT(name) rocprofiler_att_decoder_##name
using DataCallback = uint64_t (*)(int*, uint8_t**, uint64_t*, void*);
using RecordCallback = int (*)(int, int, void*, uint64_t, void*);
#else
#define EXPORT(name) rocprof_trace_decoder_##name
using DataCallback = uint64_t (*)(uint8_t**, uint64_t*, void*);
using RecordCallback = int (*)(int, void*, uint64_t, void*);
#endif
using IsaCallback = int (*)(char*, uint64_t*, uint64_t*, Pc, void*);

namespace {

constexpr int kOutOfResources = 2, kInvalidData = 4;

// A record as a later release might lengthen it.
template <typename Record>
struct Longer {
  Record known;
#ifdef EXTENDED
  uint64_t added = ~uint64_t{0};
#endif
};

class Script {
 public:
  Script(DataCallback data, RecordCallback records, IsaCallback isa, void* user)
      : records_(records), isa_(isa), user_(user) {
    uint8_t* bytes = nullptr;
    uint64_t size = 0;
    std::string text;
#ifdef OLDER
    while (data(&engine_, &bytes, &size, user)) text.append(bytes, bytes + size);
#else
    while (data(&bytes, &size, user)) text.append(bytes, bytes + size);
#endif
    words_.str(text);
    if (text[0] == 0x11) words_.read(reinterpret_cast<char*>(&header_), sizeof header_);
  }

  int Run() {
    for (std::string word; words_ >> word;) {
      if (word == "fail") return Next();
      if (!SendRecord(word) && !BuildWave(word) && !Check(word) && !Misbehave(word)) {
        return kInvalidData;
      }
    }
    return 0;
  }

 private:
  // Converts to any field's type, so that records can be written as lists.
  struct Number {
    int64_t value;
    template <typename T>
    operator T() const {
      return static_cast<T>(value);
    }
  };

  Number Next() {
    Number number{};
    words_ >> number.value;
    return number;
  }

  std::string Word() {
    std::string word;
    words_ >> word;
    return word;
  }

  void Send(int type, void* records, uint64_t count) {
#ifdef OLDER
    records_(type, engine_, records, count, user_);
#else
    records_(type, records, count, user_);
#endif
  }

  template <typename Record>
  bool Send(int type, Record record) {
    Send(type, &record, 1);
    return true;
  }

  // Two records that state their size, the second a cycle later.
  template <typename Record>
  bool SendTwo(int type, Record record) {
    record.size = sizeof(Longer<Record>);
    Longer<Record> both[] = {{record}, {record}};
    both[1].known.time += 1;
    Send(type, both, 2);
    return true;
  }

  bool SendRecord(const std::string& word) {
    auto n = [this] { return Next(); };
    if (word == "gfx") return Send(0, reinterpret_cast<void*>(n().value), 0), true;
    if (word == "occupancy") {
      return Send(1, Occupancy{{n(), n()}, n(), 0, n(), n(), n(), n(), 5, 9, 1, 100, 17});
    }
    if (word == "counters") return Send(2, CounterSample{n(), {n(), n(), n(), n()}, n(), n()});
    if (word == "info") return Send<int>(4, n());
    if (word == "events") return SendTwo(5, Event{0, n(), n(), n(), n(), n(), n(), n()});
    if (word == "data") return Send(6, ShaderData{n(), n(), n(), n(), n(), n(), 0});
    if (word == "realtime") return Send(7, Realtime{n(), n(), 0});
    if (word == "frequency") return Send<uint64_t>(8, n());
    if (word == "others") return SendTwo(9, OtherSimd{0, n(), n(), 0, n()});
    if (word == "launches") {
      return SendTwo(10, Launch{0, n(), 1, 2, 3, 4, 5, 6, 7, {8, 9, 10}, 11, 12, {n(), n()}});
    }
    return word == "unknown" && Send<uint64_t>(99, 0);
  }

  bool BuildWave(const std::string& word) {
    auto n = [this] { return Next(); };
    if (word == "wave") {
      const uint64_t size = sizeof(Longer<Wave>);
      wave_ = {n(), n(), n(), n(), 89, 100, 17, 255, size, n(), n(), 0, 0, nullptr, nullptr};
      states_.clear();
      instructions_.clear();
    } else if (word == "state") {
      states_.push_back({n(), n()});
    } else if (word == "instruction") {
      instructions_.push_back({n(), n(), n(), n(), {n(), n()}});
    } else if (word == "walk") {
      const Pc first{n(), n()};
      for (int64_t rounds = n(); rounds > 0; --rounds) Walk(first);
    } else if (word == "send") {
      const int64_t batches = n(), waves = n();
      for (int64_t batch = 0; batch < batches; ++batch) SendWaves(waves);
    } else {
      return false;
    }
    return true;
  }

  // Starts with too little room, as a real decoder may.
  int Fetch(Pc pc, std::string& text, uint64_t& size) {
    uint64_t length = 8;
    text.resize(length);
    int status = isa_(text.data(), &size, &length, pc, user_);
    text.resize(length);
    return status == kOutOfResources ? isa_(text.data(), &size, &length, pc, user_) : status;
  }

  // Runs straight to s_endpgm. An instruction takes 4 cycles, and a wait stalls for 100 more.
  void Walk(Pc pc) {
    std::string text;
    for (uint64_t size = 0; text != "s_endpgm" && Fetch(pc, text, size) == 0; pc.address += size) {
      const uint32_t stall = text.rfind("s_wait", 0) == 0 ? 100 : 0;
      const State state{stall ? 3 : text[0] == 'v' ? 2 : 4, static_cast<int32_t>(stall + 4)};
      instructions_.push_back({stall ? 9u : 6u, stall, state.duration, wave_.end, pc});
      if (states_.empty() || states_.back().kind != state.kind) states_.push_back({state.kind, 0});
      states_.back().duration += state.duration;
      wave_.end += state.duration;
    }
  }

  // Sends the waves in one call. The next call's waves are a quarter of a wave later.
  void SendWaves(int64_t count) {
    wave_.state_count = states_.size();
    wave_.states = states_.data();
    wave_.instruction_count = instructions_.size();
    wave_.instructions = instructions_.data();
    std::vector<Longer<Wave>> waves(count, {wave_});
    Send(3, waves.data(), count);
    const int64_t later = (wave_.end - wave_.begin) / 4 + 1;
    wave_.begin += later;
    wave_.end += later;
    for (Instruction& instruction : instructions_) instruction.time += later;
  }

  // Returns false if the wrapper does not behave as the script expects.
  bool Check(const std::string& word) {
    if (word == "status") {
      std::string text;
      uint64_t size = 0;
      const int status = Fetch({Next(), Next()}, text, size);
      return status == Next().value;
    }
    if (word == "engine") return Next().value == engine_;
    if (word == "header") return Next().value == header_;
    return false;
  }

  bool Misbehave(const std::string& word) {
    if (word == "crash") __builtin_trap();
    if (word == "throw") throw std::runtime_error("bad token");
    if (word == "exit") exit(0);
    if (word == "wild") {
      wave_.instruction_count = uint64_t{1} << 40;
      wave_.instructions = reinterpret_cast<Instruction*>(8);
      return Send(3, wave_);
    }
    if (word == "print") return std::cout << Word() << std::endl, true;
    if (word == "mark") return std::ofstream(Word()) << getpid(), true;
    if (word == "await") {
      for (const std::string path = Word(); access(path.c_str(), F_OK) != 0;) usleep(1000);
      return true;
    }
    while (word == "babble") Send<int>(4, 0);
    return false;
  }

  RecordCallback records_;
  IsaCallback isa_;
  void* user_;
  int engine_ = -1;
  int64_t header_ = 0;
  std::istringstream words_;
  Wave wave_{};
  std::vector<State> states_;
  std::vector<Instruction> instructions_;
};

}  // namespace

extern "C" {

int EXPORT(parse_data)(DataCallback data, RecordCallback records, IsaCallback isa, void* user) {
  return Script(data, records, isa, user).Run();
}

const char* EXPORT(get_info_string)(int info) {
  return info == 1 ? "Data was lost" : info == 2 ? "Stitch incomplete" : nullptr;
}

const char* EXPORT(get_status_string)(int status) {
  return status == kInvalidData ? "Invalid shader data" : nullptr;
}

#ifdef EXTENDED
void rocprof_trace_decoder_create_handle() {}
#endif
}
