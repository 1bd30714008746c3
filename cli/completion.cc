// The completion script needs bash alone, and uses the bash-completion package where it is loaded.
#include "base/notation.h"
#include "cli/help.h"

namespace clwatch::cli {
namespace {

std::string Offer(const std::string& compgen_options) {
  return "mapfile -t COMPREPLY < <(compgen " + compgen_options + " -- \"$word\")";
}

std::string OfferPaths(const char* kind) {
  return "compopt -o filenames 2>/dev/null; " + Offer(kind);
}

std::string OfferValue(const Option& option) {
  const std::vector<std::string> choices = Choices(option);
  if (!choices.empty()) return Offer("-W '" + Joined(choices, " ") + "'");
  if (option.value == "DIR") return OfferPaths("-d");
  if (option.value == "FILE") return OfferPaths("-f");
  if (option.value == "COMMAND") return Offer("-c");
  return ":";
}

// Past the first word that is no option, the line belongs to the program being run.
std::string HandOver(const std::vector<std::string>& with_value) {
  std::string script = R"(      local i
      for ((i = 2; i < COMP_CWORD; i++)); do
        case ${COMP_WORDS[i]} in
          --) ((i++)); break ;;
          :) ((i++)) ;;
)";
  if (!with_value.empty()) {
    script += "          " + Joined(with_value, " | ") +
              ") [[ ${COMP_WORDS[i + 1]} == = ]] && ((i++)); ((i++)) ;;\n";
  }
  return script + R"(          -*) ;;
          *) break ;;
        esac
      done
      if ((i < COMP_CWORD)) || [[ $i == "$COMP_CWORD" && $word != -* ]]; then
        if declare -F _command_offset >/dev/null; then
          _command_offset "$i"
        else
          )" +
         OfferPaths("-c -f") + R"(
        fi
        return
      fi
)";
}

std::string CommandCase(const Command& command) {
  std::vector<std::string> names = {"--help"};
  std::vector<std::string> with_value;
  std::string values;
  bool takes_paths = false;
  for (const Option& option : command.options) {
    if (IsPositional(option)) {
      takes_paths = true;
      continue;
    }
    names.push_back(option.name);
    if (option.value.empty()) continue;
    with_value.push_back(option.name);
    values += "        " + option.name + ") " + OfferValue(option) + "; return ;;\n";
  }
  std::string script = "    " + command.name + ")\n";
  if (!command.rest.empty()) script += HandOver(with_value);
  if (!values.empty()) script += "      case $previous in\n" + values + "      esac\n";
  if (takes_paths) {
    script += "      if [[ $word != -* ]]; then " + OfferPaths("-f") + "; return; fi\n";
  }
  return script + "      " + Offer("-W '" + Joined(names, " ") + "'") + "\n      ;;\n";
}

}  // namespace

std::string BashCompletion(const Program& program, const std::vector<Command>& commands) {
  std::vector<std::string> names;
  std::string cases;
  for (const Command& command : commands) {
    names.push_back(command.name);
    cases += CommandCase(command);
  }
  std::string script = "# shellcheck shell=bash\n_" + program.name + R"(() {
  local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
  COMPREPLY=()
  if [[ $word == = ]]; then
    word=
  elif [[ $previous == = ]]; then
    previous=${COMP_WORDS[COMP_CWORD - 2]}
  fi
  if ((COMP_CWORD == 1)); then
)";
  script += "    " + Offer("-W '" + Joined(names, " ") + " --help --version'") + "\n";
  script += "    return\n  fi\n  case ${COMP_WORDS[1]} in\n" + cases + "  esac\n}\n";
  return script + "complete -F _" + program.name + " " + program.name + "\n";
}

}  // namespace clwatch::cli
