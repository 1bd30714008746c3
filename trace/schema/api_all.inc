// Each row is CLWATCH_API(id, name, number of parameters, role, parameter names), and then any
// further fields of ApiInfo. Ids are stored in traces: add rows, never renumber them.
#define CLWATCH_FAMILY kNccl
#include "trace/schema/api_collective.inc"
#undef CLWATCH_FAMILY

#define CLWATCH_FAMILY kMailbox
#include "trace/schema/api_mailbox.inc"
#undef CLWATCH_FAMILY

#define CLWATCH_FAMILY kOpenCl
#include "trace/schema/api_opencl.inc"
#include "trace/schema/api_opencl_extensions.inc"
#undef CLWATCH_FAMILY
#define CLWATCH_FAMILY kCuda
#include "trace/schema/api_cuda.inc"
#undef CLWATCH_FAMILY
#define CLWATCH_FAMILY kHip
#include "trace/schema/api_hip.inc"
#undef CLWATCH_FAMILY
