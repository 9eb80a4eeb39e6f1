// Records for a plugin: the same ones on every run.
#pragma once

#include <roctracer_hip.h>
#include <roctracer_hsa.h>
#include <roctracer_plugin.h>
#include <roctracer_roctx.h>

#include <optional>
#include <string>
#include <vector>

// A record with what it points to. The times and ids are filled in when it is delivered.
struct Record {
  roctracer_record_t header;
  alignas(8) unsigned char data[std::max(sizeof(hip_api_data_t), sizeof(hsa_api_data_t))];
  // A kernel's name or a roctx message.
  std::optional<std::string> text;

  Record(uint32_t domain, uint32_t op, std::optional<std::string> text = {});
  bool is_activity() const;
  template <class Data>
  Data& as() {
    return *reinterpret_cast<Data*>(data);
  }
};

// The records of a mix by its name; see the README. They keep their addresses, which some calls'
// text shows.
std::vector<Record>& mix(const std::string& name);
