// The frames of a Python script, which a native stack shows only as the interpreter's.
#pragma once

#include "trace/schema/records.h"

namespace clwatch::shim {

// Looks for an interpreter whose frames we can read. Takes the dynamic linker's lock.
void FindInterpreter();

bool HasInterpreter();

// Adds the calling thread's frames, innermost first.
void ReadScriptStack(Packer<rec::ScriptFrame>& frames);

}  // namespace clwatch::shim
