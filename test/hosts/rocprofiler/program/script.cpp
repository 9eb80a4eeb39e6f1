#include "script.h"

#include <cctype>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <sstream>

namespace sim {
namespace {

[[noreturn]] void stop(const std::string& place, const std::string& reason) {
  fprintf(stderr, "sim-program: %s: %s\n", place.c_str(), reason.c_str());
  _Exit(2);
}

std::vector<std::string> split(const std::string& place, const std::string& line) {
  std::vector<std::string> words;
  bool quoted = false, in_word = false;
  for (size_t at = 0; at < line.size(); ++at) {
    const char c = line[at];
    if (!quoted && c == ' ') {
      in_word = false;
      continue;
    }
    if (!in_word && c == '#') break;
    if (!in_word) words.emplace_back();
    in_word = true;
    if (c == '"') {
      quoted = !quoted;
    } else if (c != '\\') {
      words.back() += c;
    } else if (at + 3 < line.size() && line[at + 1] == 'x' && isxdigit(line[at + 2]) &&
               isxdigit(line[at + 3])) {
      words.back() += static_cast<char>(std::stoi(line.substr(at + 2, 2), nullptr, 16));
      at += 3;
    } else {
      stop(place, "a backslash must begin \\xNN");
    }
  }
  if (quoted) stop(place, "a quote is not closed");
  return words;
}

}  // namespace

Command::Command(std::string place, std::vector<std::string> words)
    : place_(std::move(place)), words_(std::move(words)) {}

std::string Command::argument() {
  if (words_.size() < 2) reject("an argument is missing");
  std::string word = std::move(words_[1]);
  words_.erase(words_.begin() + 1);
  return word;
}

std::optional<std::string> Command::option(const std::string& name) {
  for (auto word = words_.begin() + 1; word != words_.end(); ++word) {
    if (word->substr(0, word->find('=')) != name) continue;
    std::string value = word->substr(std::min(name.size() + 1, word->size()));
    words_.erase(word);
    return value;
  }
  return {};
}

std::optional<uint64_t> Command::number(const std::string& name) {
  const auto text = option(name);
  return text ? std::optional(to_number(*text)) : std::nullopt;
}

std::optional<std::vector<uint64_t>> Command::numbers(const std::string& name, size_t count) {
  const auto text = option(name);
  if (!text) return {};
  std::vector<uint64_t> found;
  std::istringstream items(*text);
  for (std::string item; std::getline(items, item, ',');) found.push_back(to_number(item));
  if (found.size() > count) reject(name + " has too many numbers");
  found.resize(count, 1);
  return found;
}

std::map<std::string, std::string> Command::marked(char mark) {
  std::map<std::string, std::string> found;
  for (const std::string& word : std::vector(words_)) {
    const std::string name = word.substr(0, word.find('='));
    if (name[0] == mark) found[name.substr(1)] = *option(name);
  }
  return found;
}

Command Command::rest() {
  if (words_.size() < 2) reject("a command must follow");
  Command inner(place_, {words_.begin() + 1, words_.end()});
  words_.resize(1);
  return inner;
}

uint64_t Command::to_number(const std::string& text) const {
  char* end;
  const uint64_t value = strtoull(text.c_str(), &end, 0);
  if (text.empty() || *end) reject("'" + text + "' is not a number");
  return value;
}

void Command::finish() const {
  if (words_.size() > 1) reject("'" + words_[1] + "' means nothing here");
}

void Command::reject(const std::string& reason) const { stop(place_, verb() + ": " + reason); }

std::vector<Command> read_script(const std::string& path) {
  std::ifstream file(path);
  if (!file) stop(path, "cannot be read");
  std::vector<Command> commands;
  size_t number = 0;
  for (std::string line; std::getline(file, line);) {
    const std::string place = path + ":" + std::to_string(++number);
    if (auto words = split(place, line); !words.empty())
      commands.emplace_back(place, std::move(words));
  }
  return commands;
}

}  // namespace sim
