#include "analysis/apis/dialect.h"

namespace clwatch {

Dialect NcclDialect() {
  return {
      .results = {{0, "ncclSuccess"},
                  {1, "ncclUnhandledCudaError"},
                  {2, "ncclSystemError"},
                  {3, "ncclInternalError"},
                  {4, "ncclInvalidArgument", ResultClass::kBadArgument},
                  {5, "ncclInvalidUsage", ResultClass::kBadArgument},
                  {6, "ncclRemoteError"},
                  {7, "ncclInProgress"},
                  {8, "ncclTimeout"}},
      .exit_patience = 6,  // CUDA and ROCm take seconds.
      .terms = {{"api", "NCCL"},
                {"idle", "no collective is unfinished"},
                {"nothing_in_flight",
                 "no collective, so a hang would be in the host's own code or in a GPU kernel"}}};
}

}  // namespace clwatch
