// Phrases about ranks and their calls.
#pragma once

#include <string>

#include "analysis/collective/job.h"

namespace clwatch::collective {

// "rank 2", "ranks 0, 1 and 3", "ranks 0, 1, 2, 3, 4, 5 and 58 more". `total` counts those that
// are not listed as well.
std::string NameRanks(std::vector<int64_t> ranks, size_t total = 0);

// "pid 7311 on lab3"
std::string NameProcess(const Process& process);

// "communicator 2 (4 ranks)"
std::string NameClique(const Clique& clique);

// "ncclAllReduce #5", "ncclRecv #2 from rank 1", "ncclCommInitRank"
std::string NameCall(const Operation& operation);

// "1024 x float32, sum"; empty for a call that moves no data.
std::string NameArguments(const Operation& operation);

}  // namespace clwatch::collective
