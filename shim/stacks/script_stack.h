// The frames of a Python script, which a native stack shows only as the interpreter's.
#pragma once

#include <string_view>
#include <vector>

#include "shim/stacks/stack_memo.h"
#include "trace/schema/records.h"

namespace clwatch::shim {

// Looks for an interpreter whose frames we can read. Takes the dynamic linker's lock.
void FindInterpreter();
bool HasInterpreter();
// The name of the interpreter, if there is one whose frames we cannot read.
std::string_view UnreadableInterpreter();

// A hash of the calling thread's frames, far cheaper than reading them. 0 if it has none.
uint64_t HashScriptStack();

// Words that tell the code of those frames from later code at the same addresses, which would give
// the same hash. Functions of installed packages are taken to last.
std::vector<StackMemo::Check> ChecksOfScriptStack();

// Adds the calling thread's frames, innermost first.
void ReadScriptStack(Packer<rec::ScriptFrame>& frames);

}  // namespace clwatch::shim
