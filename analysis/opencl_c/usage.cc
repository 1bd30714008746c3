#include "analysis/opencl_c/usage.h"

namespace clwatch::source {
namespace {

using ParameterKind = KernelParameter::Kind;

struct Usage {
  bool reads = false, writes = false;
  bool atomic = false, plain = false;
  bool escapes = false;  // The pointer goes where we do not follow it.
};

// A pointer as a whole argument of a built-in function, perhaps with an offset.
void NoteCall(std::string_view function, Usage& usage) {
  if (function.starts_with("vload") || function.starts_with("atomic_load")) {
    usage.reads = true;
  } else if (function.starts_with("vstore")) {
    usage.writes = true;
  } else {
    usage.escapes = true;
  }
}

// `function` is the name before the innermost open bracket.
void NoteUse(const Outline& code, size_t index, std::string_view function, Usage& usage) {
  const Token& before = code[index - 1];
  const bool selected = code[index + 1].IsAnyOf({"[", "->"});
  const bool starred = before.text == "*" && code.IsUnary(index - 1);
  const bool addressed = before.text == "&" && code.IsUnary(index - 1);
  const Token& after = code[code.SkipPostfix(index)];
  const bool stepped = !selected && after.IsAnyOf({"++", "--"});
  const bool as_pointer = (!selected && !starred) || addressed;
  const bool atomic = as_pointer && function.starts_with("atom") && before.IsAnyOf({"(", "&"});
  (atomic ? usage.atomic : usage.plain) = true;
  if (as_pointer) {
    if (atomic && !function.starts_with("atomic_load")) usage.writes = true;
    NoteCall(function, usage);
  } else if (!stepped &&
             (code.IsAssigned(index) || (starred && code[index - 2].IsAnyOf({"++", "--"})))) {
    usage.writes = true;
    usage.reads = usage.reads || after.text != "=";
  } else if (stepped || (after.text == ")" && function.empty())) {
    usage.escapes = true;  // Such as *p++, (*p)++, or a macro's (p[i]) = x.
  } else {
    usage.reads = true;
  }
}

// The name before the bracket at `open`; empty if the bracket may enclose the target of a store.
std::string_view Opener(const Outline& code, size_t open) {
  if (code[open - 1].is_name() && !code[open - 1].IsAnyOf({"else", "do"})) {
    return code[open - 1].text;
  }
  const Token& after = code[code.Partner(open) + 1];
  const bool target = IsAssignment(after) || after.IsAnyOf({"++", "--", ".", "[", ")"}) ||
                      code[open - 1].IsAnyOf({"&", "++", "--"});
  return target ? "" : "(";
}

std::unordered_map<std::string_view, Usage> FindUsage(
    const Outline& code, Range body, const std::vector<Declaration>& declarations) {
  std::unordered_map<std::string_view, Usage> usages;
  for (const Declaration& declaration : declarations) usages[declaration.parameter.name];
  std::vector<std::string_view> openers = {"{"};
  for (size_t i = body.begin; i < body.end; ++i) {
    if (code[i].text == "(") openers.push_back(Opener(code, i));
    if (code[i].text == ")" && openers.size() > 1) openers.pop_back();
    if (!code[i].is_name() || code[i - 1].IsAnyOf({".", "->"})) continue;
    const auto found = usages.find(code[i].text);
    if (found != usages.end()) NoteUse(code, i, openers.back(), found->second);
  }
  return usages;
}

}  // namespace

std::vector<KernelParameter> ParametersWithUsage(const Outline& code, const Function& kernel) {
  const std::vector<Declaration> declarations = code.ParametersOf(kernel);
  const auto usages = FindUsage(code, kernel.body, declarations);
  std::vector<KernelParameter> parameters;
  for (const Declaration& declaration : declarations) {
    KernelParameter& parameter = parameters.emplace_back(declaration.parameter);
    if (parameter.kind == ParameterKind::kImage || parameter.kind == ParameterKind::kPipe) {
      parameter.space = KernelParameter::Space::kGlobal;
      parameter.read_only = !declaration.write_only && !declaration.read_write;
      parameter.may_read = !declaration.write_only;
      parameter.may_write = !parameter.read_only;
      parameter.writes = declaration.write_only;
    } else if (parameter.kind == ParameterKind::kPointer) {
      const Usage& usage = usages.at(parameter.name);
      // An element of a struct may be an array, which decays to a pointer unseen.
      const bool unseen = usage.escapes || (usage.reads && !parameter.number.known());
      parameter.read_only =
          declaration.is_const || parameter.space == KernelParameter::Space::kConstant;
      parameter.writes = usage.writes && !parameter.read_only;
      parameter.may_write = !parameter.read_only && (usage.writes || unseen);
      parameter.only_atomic = usage.atomic && !usage.plain;
      parameter.may_read = usage.reads || usage.escapes;
    }
  }
  return parameters;
}

}  // namespace clwatch::source
