// Macro definitions and their expansion.
#pragma once

#include <span>
#include <unordered_map>

#include "analysis/opencl_c/tokens.h"

namespace clwatch::source {

class Macros {
 public:
  Macros(TextPool& pool, Budget& budget) : pool_(pool), budget_(budget) {}

  // `words` are those after #define.
  void Define(std::span<const Token> words);
  void Undefine(std::string_view name) { macros_.erase(name); }
  bool Has(std::string_view name) const { return macros_.contains(name); }

  // Tokens keep the line on which they were written, so a loop in a macro is found in the macro.
  Tokens Expand(const Tokens& input, int depth = 0);

 private:
  struct Macro {
    bool takes_arguments = false;
    bool variadic = false;
    bool expanding = false;
    std::vector<std::string_view> parameters;
    Tokens body;
  };

  // `pending` is the input still to be read, last token first.
  void LeaveFinishedMacros(Tokens& pending);
  std::vector<Tokens> TakeArguments(const Macro& macro, Tokens& pending);
  Tokens Substitute(const Macro& macro, const std::vector<Tokens>& arguments, int depth);
  void Paste(Token& left, const Token& right);

  TextPool& pool_;
  Budget& budget_;
  std::unordered_map<std::string_view, Macro> macros_;
};

}  // namespace clwatch::source
