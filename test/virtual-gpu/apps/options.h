// key=value command-line options, shared by the workloads.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>

class Options {
 public:
  // `defaults` also lists the keys that are accepted.
  Options(int argc, char** argv, std::map<std::string, std::string> defaults)
      : values_(std::move(defaults)) {
    for (int i = 1; i < argc; ++i) {
      const std::string argument = argv[i];
      const size_t equals = argument.find('=');
      const auto entry = values_.find(argument.substr(0, equals));
      if (equals == std::string::npos || entry == values_.end()) usage(argv[0]);
      entry->second = argument.substr(equals + 1);
    }
  }

  const std::string& text(const char* key) const { return values_.at(key); }
  unsigned number(const char* key) const { return std::stoul(text(key)); }

 private:
  [[noreturn]] void usage(const char* program) const {
    fprintf(stderr, "usage: %s", program);
    for (const auto& [key, value] : values_)
      fprintf(stderr, " [%s=%s]", key.c_str(), value.c_str());
    fprintf(stderr, "\n");
    exit(2);
  }

  std::map<std::string, std::string> values_;
};
