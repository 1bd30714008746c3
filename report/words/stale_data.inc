// Waits that return early, and accesses that nothing orders.
{"early-return.still-unfinished", "{wait} reported success while {subject} was still {state}"},
{"early-return.too-quick",
 "{subject} was reported complete after {took}, but it usually takes {usual}"},
{"early-return.stayed-quick",
 "{subject} became much quicker with the same arguments, and stayed so"},
{"early-return.result-changed", "the result of {subject} changed after its wait had returned"},
{"unordered.race", "nothing orders two uses of buffer {id} ({size}): {first}, and {second}"},
{"early-return.a-wait", "a wait"},
{"state.running", "running"},
{"state.submitted", "only submitted"},
{"state.queued", "only queued"},
{"early-return.waits", "In all", "{count:wait}"},
{"early-return.before", "Before",
 "{count:launch} with the same sizes and arguments, none quicker than {quickest}"},
{"early-return.changed", "Changed",
 "{known?memory object {memory}|its memory} held other bytes {within} after the wait"},
{"early-return.verified", "Verified",
 "{count:result} changed after a wait, with no command to do it"},
{"early-return.unless-data", "Unless", "its work depends on the data in its buffers"},
{"early-return.unless-stray-write", "Unless",
 "a kernel that ran meanwhile wrote out of its bounds"},
{"early-return.advice-verify",
 "treat its results as stale; clwatch run --verify shows whether they change after the wait, "
 "which is a fault of the driver or firmware to report to its vendor"},
{"early-return.advice-unverified",
 "treat its results as stale, unless it had less to do; --verify could not tell for this launch"},
{"early-return.advice-poll",
 "treat what was read after that wait as stale; until the driver is fixed, poll the command's "
 "event for {complete} before using its results"},
{"early-return.advice-report",
 "treat what was read after that wait as stale, and report it to the vendor of the driver or "
 "firmware, which called the work complete before it was"},

{"unordered.access", "{command} on {queue} {queue_id} {does} it"},
{"unordered.buffer-allocated", "the buffer was allocated"},
{"unordered.also", "also unordered: {command}"},
{"unordered.places", "In all", "{count:place} with these queues"},
{"unordered.blocking-write", "Blocking",
 "a blocking write returns once the host's memory can be reused, which may be before the buffer "
 "has the data"},
{"unordered.unless-apart", "Unless", "they keep to different parts of the buffer"},
{"unordered.flag", "Flag",
 "it may be waiting for {command} on {queue} {queue_id}, but nothing promises that two commands "
 "run at once"},
{"unordered.unchecked", "Unchecked",
 "nothing orders {first} and {second}, which share buffer {id}; only the source shows if that is "
 "a race"},
{"unordered.advice-barrier",
 "put the event of #{earlier} in the wait list of #{later}, or a barrier between them: this queue "
 "is out of order"},
{"unordered.advice-event",
 "put the event of #{earlier} in the wait list of #{later} and flush {queue} {earlier_queue}, or "
 "call {finish} on it in between"},
{"unordered.advice-flag",
 "#{earlier} waits for a flag: if #{later} is to set it, split that kernel at its wait, since "
 "nothing promises that two commands run at once; if not, order the two by an event"},
