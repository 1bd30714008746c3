// The frames of a Python script, which a native stack shows only as the interpreter's.
#pragma once

#include "trace/schema/records.h"

namespace clwatch::shim {

// Looks for an interpreter whose frames we can read. Takes the dynamic linker's lock.
void FindInterpreter();
bool HasInterpreter();

// Stands for the calling thread's frames, and is far cheaper to take. 0 if it has none.
uint64_t HashScriptStack();

// Adds the calling thread's frames, innermost first. Of a deep stack, the outer frames of
// installed packages are left out, so that it reaches the program's own.
void ReadScriptStack(Packer<rec::ScriptFrame>& frames);

}  // namespace clwatch::shim
