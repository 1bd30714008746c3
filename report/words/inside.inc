// A look inside a kernel through the debugger.
{"inside.in-graph", "kernel {name}, in {subject}, has not finished for {age}"},
{"inside.only-long", "{subject} has run for {age}, but is only long: its blocks come and go"},
{"inside.looked", "Inside",
 "cuda-gdb looked twice, {apart} apart, and no block ended in between[{no_lines}; build the kernel "
 "with -lineinfo for its lines]"},
{"inside.progress", "Progress",
 "{ended} of the {blocks} blocks of {name} had ended[ {ago} ago][; at that pace the rest take "
 "about {left}]"},
{"inside.runs", "kernel {name} (grid {grid}) runs, and none of its blocks ended in {apart}"},
{"inside.no-look", "Inside", "no look was taken: {problem}"},
{"inside.kernels-change", "Inside",
 "cuda-gdb looked twice, and the kernel of the first look had ended by the second"},
{"inside.other-kernel", "Inside", "this kernel has no thread on the device; kernel {name} runs there"},
{"inside.long-advice", "let it run, or raise --stall-after; it is not killed while it makes progress"},
{"inside.polling-advice",
 "find what should write that word: it has not run, cannot run beside this kernel, or its value "
 "was overwritten"},
{"inside.mbarrier-advice",
 "make the mbarrier's expected arrivals and bytes match the threads and copies that complete on it"},

// What its threads wait for.
{"inside.polls",
 "reading {value} from {address}[{shared} in shared memory][ ({holder})][, until it {until}]"},
{"inside.holder", "byte {offset} of the {tensor?tensor|buffer} of {size}[ made by {site}]"},
{"inside.until-less", "is less than {awaited}"},
{"inside.until-equal", "is {awaited}"},
{"inside.until-at-most", "is at most {awaited}"},
{"inside.until-greater", "is more than {awaited}"},
{"inside.until-unequal", "is not {awaited}"},
{"inside.until-at-least", "is at least {awaited}"},
{"inside.mbarrier",
 "waiting on the mbarrier at {address} in shared memory[, which has {arrived} of "
 "{arrivals:arrival}][ and {bytes}]"},
{"inside.bytes-come", "{come} of {bytes} bytes"},
{"inside.bytes-missing", "lacks {bytes} bytes"},
{"inside.bytes-unannounced", "{bytes} bytes more than it expects"},

// A failed assertion.
{"inside.assertion", "Assertion", "`{condition}` failed in block ({block/,}), thread ({thread/,})"},
{"inside.has-the-assertion", "is the kernel that the assertion names[, and {also}]"},
{"inside.assertion-advice", "{@fault.full-mode}check the launch's inputs against that condition"},

// What memory says of a fault.
{"grounds.freed-argument", "has a freed {tensor?tensor|buffer} for argument {index}"},
{"grounds.large-argument",
 "has a {tensor?tensor|buffer} of {size}, in which a 32-bit offset can overflow"},
{"grounds.many-threads", "has more than 2^31 threads"},
{"fault.address", "Address",
 "{address} {where} a {tensor?tensor|buffer} of {size}[, which was freed {ago} before the fault]"},
{"fault.address-in", "lay in"},
{"fault.address-before", "lies {distance} before"},
{"fault.address-past", "lies {distance} past the end of"},
{"fault.block-made", "that {tensor?tensor|buffer} was allocated"},
{"fault.block-freed", "it was freed"},

// Kernels that wait for those of other ranks.
{"partners.missing",
 "{subject} on rank {rank} has not finished for {age}: {missing} {count?has|have} not launched its "
 "partner, launch {number} of that kernel"},
{"partners.differ",
 "{subject} on rank {rank} has not finished for {age}: at launch {number} of that kernel, rank "
 "{other} {difference}"},
{"partners.sizes", "has {theirs}, not {ours}"},
{"partners.scalar", "passes {theirs} for argument {index}, not {ours}"},
{"partners.kernel", "launched {theirs} in its place"},
{"partners.launched", "rank {other}'s launch was enqueued"},
{"partners.advice",
 "if this kernel exchanges data between ranks, every rank must launch it equally often, in one "
 "order, with the same sizes"},
