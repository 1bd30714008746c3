// Places in a kernel's source.
{"source.line", "line {line}[ of {file}]"},

// Guesses from that source at why a kernel does not end.
{"hint.idle-step", "Possibly",
 "its source has a loop ({place}) whose step is {argument}={value}, so it may never end"},
{"hint.odd-bound", "Possibly",
 "its source has a loop ({place}) whose bound is {argument}={value}, so it may run very long, or "
 "forever"},
{"hint.float-retry", "Possibly",
 "its source retries {function} in a loop ({place}) that ends on a float comparison"
 "[ ({condition})], which can spin forever on NaN"},
{"hint.spin-lock", "Possibly",
 "its source takes a spin lock with {function} ({place}), which can deadlock work-items that run "
 "in step"},
{"hint.retry", "Possibly",
 "its source retries {function} in a loop ({place}), which can take long if many work-items "
 "compete"},
{"hint.spin", "Possibly",
 "its source spins on {is_call?|the volatile }{name} ({place}), {@hint.may-never-change}"},
{"hint.spin-on-cast", "Possibly",
 "its source spins on a volatile value ({place}), {@hint.may-never-change}"},
{"hint.may-never-change",
 "which may never change: nothing promises that its writer runs meanwhile"},
{"hint.no-exit", "Possibly", "its source has a loop ({place}) that seems to have no way out"},
{"hint.constant-condition", "Possibly",
 "its source has a loop ({place}) that seems never to change its own condition"},
{"hint.unsigned-countdown", "Possibly",
 "its source counts the unsigned {name} down ({place}) while it is >= 0, which seems always true"},
{"hint.divergent-barrier", "Possibly",
 "its source has a barrier ({place}) {where} that depends on the work-item's id ({condition}), so "
 "some work-items may never reach it"},
{"hint.barrier-in-loop", "in a loop"},
{"hint.barrier-in-branch", "under a condition"},
{"hint.barrier-after-return", "after a return"},

// Builds that failed.
{"build.error", "[{place}: ]{message}"},
{"build.further-error", "Also", "{error}"},
{"build.file", "File", "{file}:{line}"},
{"build.quoted-line", "Line {line}", "{code}"},
{"build.options", "Options", "{options}"},
{"build.repeated", "In all", "{count:failed build} of this source"},
{"build.trial", "Unless", "this was a trial: the source had built in another way"},
{"build.feature-test", "Unless", "it only tests for a feature"},
{"build.failed-advice", "fix the source or the options: none of its kernels can run"},
{"build.whole-log", "Log", "clinspect build-log prints all {count} lines"},

// Local memory.
{"local-memory.exceeded", "{subject} uses more local memory than the device has"},
{"local-memory.caused", "kernel {kernel} needs more local memory than the device has: {failure}"},
{"local-memory.use", "Memory",
 "it needs {needed} of local memory[ ({given} in arguments)], {excess} more than the device's "
 "{limit}"},
{"local-memory.advice",
 "make its local arrays and arguments fit CL_DEVICE_LOCAL_MEM_SIZE, or keep that data in a buffer"},
