// Each row is CLWATCH_API(id, name, number of parameters, role, parameter names).
// Ids are stored in traces: add rows, never renumber them.
#include "trace/schema/api_collective.inc"
#include "trace/schema/api_mailbox.inc"
#include "trace/schema/api_opencl.inc"
#include "trace/schema/api_opencl_extensions.inc"
