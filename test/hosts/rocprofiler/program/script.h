// The lines of a script. README.md describes the language.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace sim {

// A verb, its arguments, then options: `name=value`, or a name alone.
class Command {
 public:
  Command(std::string place, std::vector<std::string> words);

  const std::string& verb() const { return words_[0]; }
  // These remove the words that they return, so that `finish` can report an unused word.
  std::string argument();
  std::optional<std::string> option(const std::string& name);
  std::optional<uint64_t> number(const std::string& name);
  // Up to `count` numbers between commas. Missing ones are 1.
  std::optional<std::vector<uint64_t>> numbers(const std::string& name, size_t count);
  bool flag(const std::string& name) { return option(name).has_value(); }
  // The options whose name starts with `mark`, without it.
  std::map<std::string, std::string> marked(char mark);
  // The remaining words, as a command of their own.
  Command rest();

  uint64_t to_number(const std::string& text) const;
  void finish() const;
  // Ends the program with status 2.
  [[noreturn]] void reject(const std::string& reason) const;

 private:
  std::string place_;
  std::vector<std::string> words_;
};

std::vector<Command> read_script(const std::string& path);

}  // namespace sim
