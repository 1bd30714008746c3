// What any finding may say.
{"finding.recovered", "{earlier}, then recovered"},
{"finding.withdrawn", "withdrawn, as later evidence tells otherwise: {earlier}"},
{"finding.dropped", "{count:more occurrence} of {kind} did not fit in the analysis"},
{"finding.dropped-advice", "fix the findings of this kind that are shown, and run it again"},
{"finding.forgotten", "Dropped",
 "{count:record} that the check for {kind} had kept, to stay within its memory"},

// What earlier commands like it did.
{"history.usual", "it usually takes {usual}; {count:{noun}}"},
{"history.untimed", "{count:{noun}} finished before"},
{"history.first", "its first launch[{other_sizes} of this size]"},

// How sentences name things.
{"name.command", "#{id} {name}"},
{"name.queue", "{queue} {id}"},
{"name.unknown-queue", "a {queue}"},
{"name.object", "{noun} {id}"},
{"noun.buffer", "buffer"},
{"noun.context", "context"},
{"noun.device", "device"},
{"noun.host-usm", "host USM"},
{"noun.image", "image"},
{"noun.kernel", "kernel"},
{"noun.launch", "launch"},
{"noun.pipe", "pipe"},
{"noun.program", "program"},
{"noun.queue", "{queue}"},
{"noun.sampler", "sampler"},
{"noun.sub-buffer", "sub-buffer"},
{"noun.svm", "SVM"},
{"noun.time", "time"},
{"noun.user-event", "user event"},
{"noun.event", "event"},
{"noun.firmware-allocation", "firmware allocation"},
{"noun.svm-allocation", "SVM allocation"},
{"name.event-of", "the event of #{id}"},

// Where something happened: the place follows.
{"site.allocated", "{what} was allocated"},
{"site.called", "{what} was called"},
{"site.enqueued", "{what} was enqueued"},
{"site.it-was-created", "it was created"},

{"finding.options", "Options", "{options}"},

// As a watchdog had worded it.
{"recalled.text", "{text}"},
{"recalled.evidence", "{label}", "{text}"},
{"recalled.dropped", "Recalled", "this is as it was announced; its records were dropped, or not read again"},
{"finding.such-launches", "In all", "{count:such launch}"},
{"verb.reads", "reads"},
{"verb.uses", "uses"},
{"verb.writes", "writes"},
