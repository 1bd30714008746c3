#include "analysis/opencl_c/macros.h"

namespace clwatch::source {

void Macros::Define(std::span<const Token> words) {
  if (words.empty() || !words.front().is_name()) return;
  Macro macro;
  size_t next = 1;
  if (words.size() > 1 && words[1].text == "(" && !words[1].after_space) {
    macro.takes_arguments = true;
    for (next = 2; next < words.size() && words[next].text != ")"; ++next) {
      if (words[next].is_name()) macro.parameters.push_back(words[next].text);
      if (words[next].text != "...") continue;
      macro.variadic = true;
      if (!words[next - 1].is_name()) macro.parameters.emplace_back("__VA_ARGS__");
    }
    next = std::min(next + 1, words.size());
  }
  macro.body.assign(words.begin() + next, words.end());
  macros_[words.front().text] = std::move(macro);
}

Tokens Macros::Expand(const Tokens& input, int depth) {
  if (depth > kMaxNesting) throw TooComplex();
  budget_.Spend(input.size());
  Tokens pending(input.rbegin(), input.rend());
  Tokens output;
  for (LeaveFinishedMacros(pending); !pending.empty(); LeaveFinishedMacros(pending)) {
    Token token = pending.back();
    pending.pop_back();
    budget_.Spend(token.text.size() / 16);
    const auto found = token.is_name() && !token.final ? macros_.find(token.text) : macros_.end();
    if (found == macros_.end() || found->second.expanding) {
      token.final = token.final || found != macros_.end();
      output.push_back(token);
      continue;
    }
    Macro& macro = found->second;
    std::vector<Tokens> arguments;
    if (macro.takes_arguments) {
      LeaveFinishedMacros(pending);
      if (pending.empty() || pending.back().text != "(") {
        output.push_back(token);
        continue;
      }
      arguments = TakeArguments(macro, pending);
    }
    Tokens body = Substitute(macro, arguments, depth);
    for (Token& word : body) {
      if (word.line == 0) word.line = token.line;
    }
    macro.expanding = true;
    pending.push_back({.text = token.text, .kind = Token::Kind::kEndOfMacro});
    pending.insert(pending.end(), body.rbegin(), body.rend());
  }
  return output;
}

void Macros::LeaveFinishedMacros(Tokens& pending) {
  for (; !pending.empty() && pending.back().kind == Token::Kind::kEndOfMacro; pending.pop_back()) {
    macros_[pending.back().text].expanding = false;
  }
}

std::vector<Tokens> Macros::TakeArguments(const Macro& macro, Tokens& pending) {
  budget_.Spend(macro.parameters.size());
  pending.pop_back();
  std::vector<Tokens> arguments(1);
  int open = 0;
  for (LeaveFinishedMacros(pending); !pending.empty(); LeaveFinishedMacros(pending)) {
    const Token token = pending.back();
    pending.pop_back();
    if (token.text == "(") ++open;
    if (token.text == ")" && open-- == 0) break;
    const bool in_last = macro.variadic && arguments.size() >= macro.parameters.size();
    if (token.text == "," && open == 0 && !in_last) {
      arguments.emplace_back();
    } else {
      arguments.back().push_back(token);
    }
  }
  arguments.resize(macro.parameters.size());
  return arguments;
}

Tokens Macros::Substitute(const Macro& macro, const std::vector<Tokens>& arguments, int depth) {
  const Tokens& body = macro.body;
  budget_.Spend(1 + body.size());
  Tokens output;
  bool left_is_empty = true;  // The operand before a ##.
  for (size_t i = 0; i < body.size(); ++i) {
    if (body[i].text == "##") continue;
    if (body[i].text == "#" && macro.takes_arguments) {
      // What a string holds never matters to us.
      output.push_back({.text = "\"\"", .line = body[i++].line, .kind = Token::Kind::kLiteral});
      continue;
    }
    const bool pasted_left = i > 0 && body[i - 1].text == "##";
    const bool pasted_right = i + 1 < body.size() && body[i + 1].text == "##";
    budget_.Spend(arguments.size() / 16);
    const size_t parameter =
        std::find(macro.parameters.begin(), macro.parameters.end(), body[i].text) -
        macro.parameters.begin();
    Tokens words = {body[i]};
    if (parameter < arguments.size()) {
      const Tokens& argument = arguments[parameter];
      words = pasted_left || pasted_right ? argument : Expand(argument, depth + 1);
      budget_.Spend(words.size());
    }
    auto first = words.begin();
    if (pasted_left && !left_is_empty && output.back().text == ",") {
      if (words.empty()) output.pop_back();  // GNU's `, ## __VA_ARGS__`.
      left_is_empty = true;
    }
    if (pasted_left && !left_is_empty && !words.empty()) Paste(output.back(), *first++);
    output.insert(output.end(), first, words.end());
    left_is_empty = words.empty() && (left_is_empty || !pasted_left);
  }
  return output;
}

void Macros::Paste(Token& left, const Token& right) {
  budget_.Spend(1 + (left.text.size() + right.text.size()) / 4);
  left.text = pool_.emplace_back(std::string(left.text).append(right.text));
  left.final = false;
}

}  // namespace clwatch::source
