// Core dumps on demand. The double cannot make one, so it copies the file that GPU_DOUBLE_DUMP
// names.
#pragma once

namespace gpu {

// Opens the pipe, if the environment arms it. Gives 0.
int ListenForDumpRequest();

}  // namespace gpu
