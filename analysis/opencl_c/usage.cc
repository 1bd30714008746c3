#include "analysis/opencl_c/usage.h"

#include <utility>

namespace clwatch::source {
namespace {

using ParameterKind = KernelParameter::Kind;

struct Usage {
  bool reads = false, writes = false;
  bool atomic = false, plain = false;
  bool escapes = false;  // The pointer goes where we do not follow it.
  SureUse sure;
  size_t first_store = SIZE_MAX;  // The statement in which it first may have been written.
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
    const bool first = before.text == "(" || (addressed && code[index - 2].text == "(");
    if (first && function.starts_with("async_work_group")) usage.writes = true;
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

// A bounds check such as i < n lets most work-items pass. Any other condition may be a switch.
bool IsBoundsCheck(const Outline& code, Range condition) {
  bool compares = false;
  for (size_t i = condition.begin; i < condition.end; ++i) {
    if (code[i].IsAnyOf({"==", "!=", "!", "[", "?"})) return false;
    if (code[i].IsAnyOf({"&&", "||"}) && !std::exchange(compares, false)) return false;
    if (!code[i].IsAnyOf({"<", "<=", ">", ">="})) continue;
    compares = true;
    const auto is_number = [&](size_t at) { return code[at].kind == Token::Kind::kNumber; };
    if (is_number(i - 1) || is_number(i + 1) || code[i + 1].text == "-") return false;
  }
  return compares;
}

// Follows a body's tokens in order, up to the first that may make the rest optional.
class Certainty {
 public:
  void Pass(const Outline& code, size_t index) {
    const Token& token = code[index];
    if (token.text == ";") {
      ++statement_;
      in_choice_ = false;
    }
    in_choice_ |= token.IsAnyOf({"?", "&&", "||", "sizeof"});
    optional_ |= token.IsAnyOf({"switch", "goto"}) ||
                 (token.IsAnyOf({"if", "while"}) && !IsBoundsCheck(code, code.Inside(index + 1)));
    if (token.text == "if") checked_until_ = code.Partner(index + 1);
    if (index == checked_until_) in_choice_ = false;
  }

  // `use` is what this one mention does.
  void Note(const Usage& use, bool updates, Usage& usage) const {
    if (!optional_ && !in_choice_) {
      const bool reads = use.reads || updates;
      usage.sure.reads |= reads;
      usage.sure.writes |= use.writes;
      // In p[i] = p[i] + 1 the store is named first, and comes last.
      usage.sure.reads_first |= reads && usage.first_store >= statement_;
    }
    if (use.writes || use.escapes) usage.first_store = std::min(usage.first_store, statement_);
  }

 private:
  size_t statement_ = 0, checked_until_ = 0;
  bool optional_ = false, in_choice_ = false;
};

bool UpdatesAtomically(std::string_view function) {
  return function.starts_with("atom") && function.find("store") == function.npos &&
         function.find("init") == function.npos && function.find("xch") == function.npos &&
         function.find("clear") == function.npos;
}

std::unordered_map<std::string_view, Usage> FindUsage(
    const Outline& code, Range body, const std::vector<Declaration>& declarations) {
  std::unordered_map<std::string_view, Usage> usages;
  for (const Declaration& declaration : declarations) usages[declaration.parameter.name];
  std::vector<std::string_view> openers = {"{"};
  Certainty certainty;
  for (size_t i = body.begin; i < body.end; ++i) {
    certainty.Pass(code, i);
    if (code[i].text == "(") openers.push_back(Opener(code, i));
    if (code[i].text == ")" && openers.size() > 1) openers.pop_back();
    if (!code[i].is_name() || code[i - 1].IsAnyOf({".", "->"})) continue;
    const auto found = usages.find(code[i].text);
    if (found == usages.end()) continue;
    Usage use;
    NoteUse(code, i, openers.back(), use);
    NoteUse(code, i, openers.back(), found->second);
    certainty.Note(use, use.atomic && UpdatesAtomically(openers.back()), found->second);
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
      if (parameter.number.known()) parameter.sure = usage.sure;
    }
  }
  return parameters;
}

}  // namespace clwatch::source
