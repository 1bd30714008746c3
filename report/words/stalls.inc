// Stalls: what does not finish, who waits for it, and how it ended.
{"stall.unfinished", "{subject} has not finished for {age}[ ({history})]"},
{"stall.compiling-at-launch",
 "the driver has been compiling {subject} for its first launch for {age}"},
{"stall.compiling", "{subject} has not returned for {age}"},
{"stall.event-unset", "user event {id} has not been set after {age} of waiting for it"},
{"stall.never-flushed",
 "{which} was never flushed, so {subject} has not started after {age} of waiting for it"},
{"stall.callback-blocked", "a callback has been blocked in {subject} for {age}"},
{"stall.callback-busy", "a callback has not returned for {age}, and the driver waits for it"},
{"stall.idle-call",
 "{subject} has not returned for {age}, though it has no unfinished work to wait for"},
{"stall.exiting", "the process began to exit, but has been stuck for {age}[ in {subject}]"},
{"stall.finished", "{subject} finished after {age}"},
{"stall.queue-went-on", "a {queue} was stuck for {age}, then went on"},
{"stall.compiled", "the compiler finished after {age}"},
{"stall.event-set", "a wait for a user event ended after {age}"},
{"stall.flushed", "a wait for an unflushed {queue} ended after {age}"},
{"stall.callback-returned", "a callback held up the driver for {age}"},
{"stall.call-ended", "{subject} ended after {age}"},
{"stall.exit-went-on", "the exit was stuck for {age}, then went on"},
{"kernel-hang.advice@cuda", "[{remedy}]"},
{"stall.check-loops",
 "check the kernel's loops and barriers against its arguments[{undumped}; for the line in the "
 "kernel, use clwatch attach {pid} --inside while it hangs, or run again with --inside; without "
 "cuda-gdb, run again with --gpu-dump --on-hang kill]"},
{"kernel-hang.advice@hip",
 "check the kernel's loops and barriers; rocgdb -p {pid} shows where its waves are"},
{"driver-call-hang.advice@cuda", "{@stall.unseen-wait-advice}"},
{"driver-call-hang.advice@hip", "{@stall.unseen-wait-advice}"},
{"stall.unseen-wait-advice",
 "it may wait for what clwatch does not see, such as another process or a value in memory; if "
 "not, look in the kernel log (dmesg), and see where with gdb -p {pid} -batch -ex 'thread apply "
 "all bt'"},
{"build-hang.advice@cuda", "{@stall.jit-advice}"},
{"build-hang.advice@hip", "{@stall.jit-advice}"},
{"stall.jit-advice",
 "{busy?the driver compiles kernels that were not built for this GPU: build them for it, or let it "
 "finish once and keep its cache|{@stall.unseen-wait-advice}}"},
{"stall.wait-limit", "Limit", "it may still end by itself, so it is an error only after {limit}"},
{"stall.gap", "Gap", "records were lost, so the evidence may be incomplete"},
{"stall.was-enqueued", "[{unflushed}the unflushed ]{command} was enqueued"},
{"stall.was-called", "{subject} was called"},
{"stall.more-waiters", "{count} more {count?thread waits|threads wait}"},
{"stall.capture-first", "[{uncaptured}again with clwatch run --capture, then ]"},

// A command that does not finish.
{"stall.not-begun", "Unless",
 "its stream is stuck in earlier work that clwatch does not record: nothing shows that this one "
 "has begun"},
{"stall.sampled", "Which", "sampled mode did not follow each of them; the default mode names the one"},
{"stall.enqueued-together", "Which",
 "threads enqueued them at the same moment, and this driver does not say which one it is running"},
{"stall.batch", "Batch", "{driver} reports only when all {count} commands have ended{@stall.expected}"},
{"stall.graph", "Graph",
 "the driver reports only when all {count} launches have ended{@stall.expected}"},
{"stall.not-asked", "Batch",
 "{driver} could not be asked about these {count} commands, as during a capture{@stall.expected}"},
{"stall.expected",
 "[; no usual time is known for {untried:launch}][, which usually takes up to {usual}]"},
{"stall.unless-far-ahead", "Unless", "the program is merely this far ahead of its device"},
{"stall.rivals-undecided", "Also stuck",
 "{commands}; the driver does not say which it is running, and this one was ready "
 "first"},
{"stall.rivals-blocked", "Also stuck", "{commands} cannot start while it runs"},
{"stall.rivals-running", "Also stuck",
 "{commands}, which may only be waiting for the device: this one had it first"},
{"stall.driver-silent", "Driver", "it has not answered a status query for {age}"},
{"stall.flushed-each", "Flushed", "after every command, by --flush-each"},
{"stall.loading", "Loading",
 "thread {thread} is loading a module, which waits for running kernels: if this one waits for that "
 "thread, load the module earlier[, or set {eager_loading}]"},
{"stall.kernel-advice",
 "check the kernel's loops and barriers against its arguments; [{unguarded}for the line, run "
 "again with clwatch run --guard; ]for a reproducer, run {@stall.capture-first}clinspect replay "
 "--minimize repro/"},
{"stall.guard-too", "[{unguarded}; clwatch run --guard gives the launch and its line]"},
{"stall.transfer-advice",
 "check that the host memory stays valid until the transfer ends, and look in the kernel log "
 "(dmesg) for a fault of the device or its bus"},
{"stall.marker-advice",
 "nothing that it waits for is unfinished: report this to the driver's vendor"},
{"stall.replay-advice",
 "to be certain which, run {@stall.capture-first}clinspect replay, which waits for each"
 "{@stall.guard-too}"},
{"stall.only-replay-advice",
 "to be certain which, run {@stall.capture-first}clinspect replay; on this driver --flush-each may "
 "not tell{@stall.guard-too}"},
{"stall.flush-each-advice",
 "to be certain which, run again with clwatch run --flush-each, or run [{uncaptured}with clwatch "
 "run --capture and then ]clinspect replay{@stall.guard-too}"},

// What speaks against a candidate.
{"grounds.all", "{grounds}"},
{"grounds.never-completed", "has never completed[{other_sizes} at this size]"},
{"grounds.new-values",
 "has {count?a new value for argument {index}|new values for {count} arguments}"},
{"grounds.suspect-source", "has a suspect loop or barrier"},

// The chain of waits.
{"chain.polls", "thread {thread} has polled {awaited} {count:time}"},
{"chain.the-event", "the event"},
{"chain.in-call",
 "thread {thread}[{in_callback}, in a callback,] {waits?waits|is blocked} in {function}[ on "
 "{which}][ for {awaited}]"},
{"chain.command",
 "{command} {by_event?waits for the event of|is queued behind} {awaited}[ on {which}]"},
{"chain.user-event", "{command} on {which} waits for user event {id}"},
{"chain.more", "... {count:more command}"},

// A compiler.
{"stall.program", "Program", "program {id}, {size}[, built with {options}]"},
{"stall.compiler-busy", "Compiler", "busy, so it was given {factor} times as long as other work"},
{"stall.compiler-idle", "Compiler", "idle: the process uses no processor time"},
{"stall.busy-compiler-advice",
 "try the option {no_optimising}, and less unrolling and inlining; if the build does end, raise "
 "--stall-after"},
{"stall.idle-compiler-advice",
 "look for a stale lock in the driver's kernel cache, or a compiler process that died; try with "
 "that cache emptied or switched off"},

// User events and flushes.
{"stall.event-released", "Released", "the program has released it, so it cannot set it"},
{"stall.unless-event-late", "Unless",
 "it is meant to come late: only commands wait for it, and no thread does"},
{"stall.unflushed-callback", "Unflushed",
 "{command} on {which} has a callback, which cannot run because the queue was never flushed"},
{"stall.unless-started", "Unless",
 "this driver has started it all the same: clwatch did not ask, since asking may flush"},
{"stall.set-event-advice",
 "call {set_event} on every path, error paths too, and from a thread that does not wait for the "
 "event first"},
{"stall.flush-callback-advice",
 "if that callback sets the event, call {flush} on {which} after registering it"},
{"stall.flush-advice",
 "call {flush} on {which} first: neither asking for an event's status nor waiting for it on "
 "another queue flushes it"},

// Callbacks, other calls, and the exit.
{"stall.callback", "Callback", "registered with {function}, running on thread {thread}"},
{"stall.callback-was-registered", "the callback was registered"},
{"stall.held-up", "Held up", "{command} on {which}"},
{"stall.callback-advice",
 "a callback runs on the driver's own thread and must not wait, for {api} or for a lock that a "
 "waiting thread holds: hand its work to a thread of your own"},
{"stall.driver-advice",
 "the driver itself is stuck: look in the kernel log (dmesg), and see where with gdb -p {pid} "
 "-batch -ex 'thread apply all bt'"},
{"stall.unless-exit-busy", "Unless",
 "it has this much to do: it is using the processor, or has a child"},
{"stall.nothing-unfinished", "Unfinished", "none: every command had ended"},
{"stall.unfinished-at-exit", "Unfinished", "{commands}, when exit began"},
{"stall.destructor-advice",
 "a destructor or exit handler does not return: release {api} objects before main returns, and see "
 "which with gdb -p {pid} -batch -ex bt"},
{"stall.finish-advice",
 "call {finish} on every {queue} before exiting: that shows whether the unfinished work is what "
 "hangs"},

// What --guard and --gpu-dump found inside the kernel.
{"guard.no-loop", "Guard",
 "no work-item was found in a loop: suspect a barrier, the compiler or the driver"},
{"guard.unguarded", "Guard", "{name} was not rewritten, since {reason}"},
{"guard.held-up", "Guard", "the driver held up the order to stop for {age}"},
{"guard.no-spin", "Guard", "none of them had been in the loop for long"},
{"guard.stopped", "Guard", "the kernel was stopped in {took}; the device is free"},
{"guard.not-stopped", "Guard", "it could not be stopped, so the device may still be busy"},
{"guard.loop-advice",
 "make that loop end for these values, or keep such values out of it; to see where they came from, run "
 "{@stall.capture-first}clinspect replay"},
{"guard.large-launch-advice", "the launch may only be large: raise --stall-after, or split it"},
{"dump.taken", "Dump",
 "taken by --gpu-dump, which ended the program[{no_lines}; build the kernel with -lineinfo for its "
 "lines]"},
{"dump.other-kernel", "Dump",
 "this kernel has no thread on the device; kernel {named?{name}|(unnamed)} runs there"},
{"dump.problem", "Dump", "{problem}"},
