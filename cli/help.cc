#include "cli/help.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "base/notation.h"
#include "base/text.h"

namespace clwatch::cli {
namespace {

constexpr size_t kWidth = 80;
constexpr size_t kHelpColumn = 28;

std::string Spelling(const Option& option) {
  if (IsPositional(option)) {
    return (option.value.empty() ? Uppercase(option.name) : option.value) +
           (option.many ? "..." : "");
  }
  return option.value.empty() ? option.name : option.name + " " + option.value;
}

std::string Description(const Option& option) {
  return option.variable.empty() ? option.help : option.help + " [" + option.variable + "]";
}

std::string Operands(const Command& command) {
  std::string text = " [OPTIONS]";
  for (const Option& option : command.options) {
    if (IsPositional(option) && option.name != command.rest) text += " [" + Spelling(option) + "]";
  }
  return command.rest.empty() ? text : text + " [--] PROGRAM [ARGS...]";
}

// `lead`, then `text` wrapped in a column that starts at `indent`.
std::string Wrapped(const std::string& lead, const std::string& text, size_t indent) {
  std::string done;
  std::string line = lead;
  if (!lead.empty() && lead.size() + 2 > indent) {
    done = lead + "\n";
    line.clear();
  }
  line.resize(indent, ' ');
  for (const std::string& word : Split(text, " \n")) {
    if (line.size() > indent && line.size() + 1 + word.size() > kWidth) {
      done += line + "\n";
      line.assign(indent, ' ');
    }
    line += line.size() > indent ? " " + word : word;
  }
  return done + line + "\n";
}

std::string Roff(const std::string& text) {
  static const std::map<char, std::string> kEscapes = {
      {'\\', "\\e"}, {'-', "\\-"}, {'\'', "\\(aq"}, {'\n', "\n\\&"}};
  std::string safe = "\\&";
  for (const char c : text) safe += kEscapes.contains(c) ? kEscapes.at(c) : std::string(1, c);
  return safe;
}

size_t EditDistance(const std::string& a, const std::string& b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t best = std::min({row[j] + 1, row[j - 1] + 1, diagonal + (c != b[j - 1])});
      diagonal = row[j];
      row[j] = best;
    }
  }
  return row.back();
}

}  // namespace

std::vector<std::string> Choices(const Option& option) {
  return Contains(option.value, "|") ? Split(option.value, "|") : std::vector<std::string>();
}

std::string Suggestion(const std::string& word, const std::vector<std::string>& known) {
  std::string suggestion;
  size_t best = 3;
  for (const std::string& name : known) {
    const bool shortened = word.size() > 3 && name.starts_with(word);
    const size_t distance = shortened ? 1 : EditDistance(word, name);
    if (distance >= best) continue;
    best = distance;
    suggestion = "; did you mean " + name + "?";
  }
  return suggestion;
}

std::string ProgramHelp(const Program& program, const std::vector<Command>& commands) {
  std::string text = Wrapped("", program.name + ": " + program.summary, 0);
  text += "\nUsage: " + program.name + " COMMAND [OPTIONS]\n\nCommands:\n";
  for (const Command& command : commands) text += Wrapped("  " + command.name, command.summary, 12);
  text += "\nOptions:\n";
  text += Wrapped("  -h, --help", "show this help; after a command, its options", 15);
  text += Wrapped("  --version", "show the version", 15);
  text += "\nExamples:\n";
  for (const Command& command : commands) {
    if (!command.examples.empty()) text += "  " + command.examples.front() + "\n";
  }
  return text + "\nExit status:\n" + Wrapped("", program.exit_statuses, 2);
}

std::string CommandHelp(const Program& program, const Command& command) {
  std::string text = Wrapped("", program.name + " " + command.name + ": " + command.summary, 0);
  text += "\nUsage: " + program.name + " " + command.name + Operands(command) + "\n\nOptions:\n";
  for (const Option& option : command.options) {
    text += Wrapped("  " + Spelling(option), Description(option), kHelpColumn);
  }
  text += Wrapped("  -h, --help", "show this help", kHelpColumn);
  if (!command.examples.empty()) text += "\nExamples:\n";
  for (const std::string& example : command.examples) text += "  " + example + "\n";
  return text + "\nExit status:\n" + Wrapped("", program.exit_statuses, 2);
}

std::string MarkdownPage(const Program& program, const std::vector<Command>& commands) {
  const auto cell = [](const std::string& text) { return Replaced(text, "|", "\\|"); };
  const auto code = [&](const std::string& text) {
    return text.empty() ? "" : "`" + cell(text) + "`";
  };
  std::string page;
  std::set<std::string> written;  // Rows of earlier commands, which are not repeated.
  for (const Command& command : commands) {
    const std::string name = program.name + " " + command.name;
    page += "\n## " + name + "\n\n`" + name + Operands(command) + "`: " + command.summary + ".\n";
    std::string rows;
    std::vector<std::string> repeated;
    for (const Option& option : command.options) {
      const std::string variable = option.variable.empty() ? "" : "<br>" + code(option.variable);
      const std::string row =
          "| " + code(Spelling(option)) + variable + " | " + cell(option.help) + " |\n";
      if (written.insert(row).second) {
        rows += row;
      } else if (!IsPositional(option)) {
        repeated.push_back(code(option.name));
      }
    }
    if (!repeated.empty()) page += "It takes " + Joined(repeated, ", ") + " as above.\n";
    if (!rows.empty()) page += "\n| Option | Meaning |\n|---|---|\n" + rows;
  }
  return page;
}

std::string ManPage(const Program& program, const std::vector<Command>& commands) {
  std::string page = ".\\\" -*- coding: UTF-8 -*-\n.TH " + Uppercase(program.name) +
                     " 1 \"\" \"clwatch " CLWATCH_VERSION "\" \"User Commands\"\n.nh\n.ad l\n";
  page += ".SH NAME\n" + program.name + " \\- " + Roff(program.summary) + "\n.SH SYNOPSIS\n";
  for (const Command& command : commands) {
    page += ".B " + program.name + " " + command.name + "\n";
    page += Roff(Operands(command).substr(1)) + "\n.br\n";
  }
  page += ".B " + program.name + "\n" + Roff("--help | --version") + "\n.SH COMMANDS\n";
  for (const Command& command : commands) {
    page += ".SS " + command.name + "\n" + Roff(command.summary) + "\n";
    for (const Option& option : command.options) {
      page += ".TP\n\\fB" + Roff(Spelling(option)) + "\\fR\n" + Roff(Description(option)) + "\n";
    }
  }
  page += ".SH EXAMPLES\n.EX\n";
  for (const Command& command : commands) {
    for (const std::string& example : command.examples) page += Roff(example) + "\n";
  }
  page += ".EE\n.SH ENVIRONMENT\n";
  page += "A variable in brackets stands in for its option when that is not given.\n";
  page += "For a flag, 0, false, no, off and the empty value mean off.\n";
  page += ".TP\n.B NO_COLOR\nTurns colour off. Only a terminal ever gets colour.\n";
  page += ".TP\n.B XDG_STATE_HOME\nTraces go in its folder clwatch by default.\n";
  page += ".SH EXIT STATUS\n" + Roff(program.exit_statuses) + "\n";
  return page + ".SH SEE ALSO\n.BR " + (program.name == "clwatch" ? "clinspect" : "clwatch") +
         " (1)\n";
}

}  // namespace clwatch::cli
