// Tensors: why memory ran out, and memory that is used after it was freed.
{"noun.tensor", "tensor"},
{"tensors.made", "{tensors}[, with {stranded} of free gaps around them,] allocated"},
{"tensors.pile", "Growth",
 "{tensors} from {steps:step} in {age}; later steps do not use the older ones"},
{"tensors.was-made", "the freed memory was allocated"},
{"tensors.heir", "it was allocated again"},

{"out-of-memory.for", "out of memory for {size}"},
{"out-of-memory.pile", "{@out-of-memory.for}: tensors pile up, by {each_step} a step"},
{"out-of-memory.fragmented",
 "{@out-of-memory.for}: memory is fragmented, with {spare} free in pieces that are too small"},
{"out-of-memory.set-aside",
 "{@out-of-memory.for}: the allocator holds {spare} with no tensor in it, but cannot use that here"},
{"out-of-memory.others", "{@out-of-memory.for}: {others} of the device is not this allocator's"},
{"out-of-memory.one-tensor",
 "{@out-of-memory.for}: this one tensor is larger than all the others together"},
{"out-of-memory.peak",
 "{@out-of-memory.for}: a passing peak, with {passing} from this step on top of {lasting} that "
 "lasts"},
{"out-of-memory.full", "{@out-of-memory.for}: live tensors already take {alive}"},
{"out-of-memory.survived", "{refusal}; the program caught the error"},
{"out-of-memory.use", "Memory",
 "{tensors} in {reserved} that the allocator has reserved[, on a device of {capacity}][{capped}; "
 "PyTorch's own cap was reached (set_per_process_memory_fraction)]"},
{"out-of-memory.earlier", "Earlier", "{count:failed allocation} that the program caught"},
{"out-of-memory.libraries", "Libraries",
 "the driver counts {bytes} more for this process: its context, and libraries such as NCCL"},
{"out-of-memory.unseen", "Possibly",
 "{bytes} is held by {counted?a program that is not watched|libraries such as NCCL, or by a "
 "program that is not watched}"},
{"out-of-memory.own-buffers",
 "{bytes} of {opaque?another framework's pool, whose tensors cannot be seen,|other buffers} "
 "allocated"},
{"out-of-memory.other-process", "{bytes} of process {pid}, with its largest part allocated"},
{"out-of-memory.before-hang", "Earlier",
 "process {pid}[ (rank {rank})] ran out of memory for {size}, {age} before, and caught the error; "
 "if it then skipped work, others may wait for that"},
{"out-of-memory.advice-expandable",
 "set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True, or make lasting tensors before "
 "temporary ones"},
{"out-of-memory.advice-set-aside",
 "graphs keep pools of their own, and each stream its own cache: let graphs share one pool "
 "(graph_pool_handle), capture fewer, or use fewer streams"},
{"out-of-memory.advice-others",
 "give the other holders less, or another device; JAX takes 75% at its start unless "
 "XLA_PYTHON_CLIENT_PREALLOCATE=false"},
{"out-of-memory.advice-shape",
 "check the shapes at this line for an unwanted broadcast, or compute it in chunks"},
{"out-of-memory.advice-peak",
 "use a smaller batch or gradient checkpointing, or torch.no_grad() if no backward pass follows"},
{"out-of-memory.advice-full",
 "shrink the biggest holders, by a smaller batch or type, or by torch.no_grad() if no backward "
 "pass follows; clinspect memory lists every line"},

{"tensor-leak.piles-up",
 "tensors pile up, by {each_step} a step: at this rate they fill {capacity} in {left}"},
{"tensor-leak.sooner", "Estimate",
 "memory runs out sooner if the allocator has a cap of its own, or others hold part of the device"},
{"tensor-leak.ended", "{tensors} piled up, and then that ended"},
{"tensor-leak.advice",
 "find what keeps these tensors from step to step, often a list or sum of losses: store "
 "loss.item() instead, and move results that you collect to the host"},

{"freed-memory.graph", "{subject} uses a {noun} of {size} that was freed {age} before this launch"},
{"freed-memory.taken", "Memory",
 "it has since been reused, so the graph reads or overwrites other data"},
{"freed-memory.returned", "Memory", "it has gone back to the driver, so the graph may fault"},
{"freed-memory.cached", "Memory",
 "it had not been reused at this launch, so results may be right by luck"},
{"freed-memory.captured", "{by_kernel?kernel {kernel}|a copy}, which uses it, was captured"},
{"freed-memory.freed", "it was freed"},
{"freed-memory.advice",
 "a graph keeps addresses, not references: hold the {noun} for as long as the graph and update it "
 "in place, or capture again"},

{"reused-early.race",
 "a {noun} of {size} was freed, and its memory reused on {later_queue}, while {earlier_queue} may "
 "still use it"},
{"reused-early.order", "Order", "nothing makes {later} wait for {earlier}"},
{"reused-early.advice-record-stream",
 "call tensor.record_stream(stream) with each other stream that uses it; or make {later_queue} "
 "wait for {earlier_queue} (wait_stream) before the reuse"},
{"reused-early.advice-free-later",
 "free it on {earlier_queue}, or make {later_queue} wait for an event there before the free"},

{"host-memory.touched-early", "the host used the destination of {subject} before it had ended"},
{"host-memory.advice-synchronize",
 "wait for the {queue} or an event before using the result; in PyTorch, drop non_blocking=True or "
 "call torch.cuda.synchronize() first"},
{"host-memory.cannot-watch", "Unchecked",
 "whether the host reads copies too early: this system allows no hardware watchpoints "
 "(perf_event_open)"},

{"tensors.arguments", "{count?tensor|tensors} of {tensors}"},
{"tensors.argument", "{size}[ from {line}]"},
{"tensors.opaque", "Pool",
 "this framework hands out parts of its own pool, so the arrays in it and their lines cannot be "
 "seen"},
