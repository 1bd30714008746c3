// The only file that includes CLI11.
#include <strings.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdlib>

#include "cli/command.h"
#include "cli/help.h"

namespace clwatch::cli {
namespace {

using Given = std::map<std::string, std::vector<std::string>>;

const Option* FindOption(const Command& command, const std::string& name) {
  for (const Option& option : command.options) {
    if (option.name == name && !IsPositional(option)) return &option;
  }
  return nullptr;
}

[[noreturn]] void RefuseUnknown(const Command& command, const std::string& name) {
  std::vector<std::string> names = {"--help"};
  for (const Option& option : command.options) names.push_back(option.name);
  const std::string hint = Suggestion(name, names);
  throw std::runtime_error(command.name + " has no option " + name +
                           (hint.empty() ? "; see " + command.name + " --help" : hint));
}

struct Words {
  std::vector<std::string> options;  // Each name, and then its value if it takes one.
  std::vector<std::string> operands;
  bool help = false;
};

// Operands never reach CLI11, which would split "[a,b]" and obey "++": they are paths, or the
// words of another program.
Words Separate(const Command& command, const std::vector<std::string>& words) {
  Words parts;
  auto word = words.begin();
  for (; word != words.end(); ++word) {
    if (*word == "--") {
      ++word;
      break;
    }
    if (*word == "-h" || *word == "--help") return {.help = true};
    if (word->size() < 2 || word->front() != '-') {
      if (!command.rest.empty()) break;
      parts.operands.push_back(*word);
      continue;
    }
    const size_t equals = word->find('=');
    const std::string name = word->substr(0, equals);
    const Option* option = FindOption(command, name);
    if (option == nullptr) RefuseUnknown(command, name);
    if (option->value.empty()) {
      parts.options.push_back(*word);
      continue;
    }
    parts.options.push_back(name);
    if (equals != std::string::npos) {
      parts.options.push_back(word->substr(equals + 1));
    } else if (++word == words.end() || *word == "--" || FindOption(command, *word) != nullptr) {
      throw std::runtime_error(name + " needs a value: " + option->value);
    } else {
      parts.options.push_back(*word);
    }
  }
  parts.operands.insert(parts.operands.end(), word, words.end());
  return parts;
}

Given ReadOptions(const Command& command, std::vector<std::string> words) {
  CLI::App app;
  app.set_help_flag();
  std::map<std::string, const CLI::Option*> declared;
  for (const Option& option : command.options) {
    if (IsPositional(option)) continue;
    CLI::Option* added =
        option.value.empty() ? app.add_flag(option.name) : app.add_option(option.name);
    declared[option.name] = added->take_all();
  }
  std::reverse(words.begin(), words.end());  // CLI11 takes them from the back.
  app.parse(words);
  Given given;
  for (const auto& [name, option] : declared) {
    if (option->count() != 0) given[name] = option->results();
  }
  return given;
}

void AssignOperands(const Command& command, const std::vector<std::string>& operands,
                    Given& given) {
  if (!command.rest.empty()) {
    if (!operands.empty()) given[command.rest] = operands;
    return;
  }
  auto next = operands.begin();
  for (const Option& option : command.options) {
    if (!IsPositional(option) || next == operands.end()) continue;
    const auto last = option.many ? operands.end() : next + 1;
    given[option.name].assign(next, last);
    next = last;
  }
  if (next != operands.end()) {
    throw std::runtime_error(command.name + " does not expect '" + *next + "'; see " +
                             command.name + " --help");
  }
}

bool IsAnyOf(const std::string& value, std::initializer_list<const char*> words) {
  return std::any_of(words.begin(), words.end(),
                     [&](const char* word) { return strcasecmp(value.c_str(), word) == 0; });
}

}  // namespace

std::optional<Arguments> Parse(const Command& command, const std::vector<std::string>& words) {
  const Words parts = Separate(command, words);
  if (parts.help) return std::nullopt;
  Given given = ReadOptions(command, parts.options);
  AssignOperands(command, parts.operands, given);

  std::map<std::string, std::string> variables;
  for (const Option& option : command.options) {
    const char* value = option.variable.empty() ? nullptr : std::getenv(option.variable.c_str());
    if (given.contains(option.name) || value == nullptr || *value == '\0') continue;
    given[option.name] = {value};
    variables[option.name] = option.variable;
  }

  const Arguments unchecked(given, variables);
  for (const Option& option : command.options) {
    if (IsPositional(option) || !unchecked.Has(option.name)) continue;
    const std::string value = unchecked.Get(option.name);
    const std::vector<std::string> choices = Choices(option);
    if (!choices.empty() && std::count(choices.begin(), choices.end(), value) == 0) {
      unchecked.Refuse(option.name, "one of " + option.value);
    }
    if (!option.value.empty()) continue;
    if (IsAnyOf(value, {"0", "false", "no", "off"})) {
      given.erase(option.name);
    } else if (!IsAnyOf(value, {"1", "true", "yes", "on"})) {
      unchecked.Refuse(option.name, "on or off (1 or 0, true or false)");
    }
  }
  return Arguments(std::move(given), std::move(variables));
}

}  // namespace clwatch::cli
