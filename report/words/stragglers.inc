// A rank that is steadily last.
{"straggler.late",
 "[host {whole_host} is slow: ]{subject}[ on {host}] {comes|come} late to collective after "
 "collective, by {lag}[, because {why}]"},
{"straggler.slow-kernels", "{its|their} kernels are slow"},
{"straggler.slow-host", "{its|their} host code is slow"},
{"straggler.over", "{subject} {was|were} steadily last to the collectives, then caught up"},
{"straggler.cost", "Cost", "the other ranks wait for {percent}% of the time"},
{"straggler.working", "Kernels",
 "take {own}% of the time on {subject}, and {others}% on a typical rank"},
{"straggler.kernels-advice",
 "compare that GPU's temperature, clocks and other users with the rest (nvidia-smi or rocm-smi), and "
 "check whether its inputs are larger"},
{"straggler.host-advice",
 "look at what the host does between collectives (clwatch attach PID): a slow data loader or disk, "
 "too few processors, or work that only that rank does"},
