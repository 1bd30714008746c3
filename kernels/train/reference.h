// The network on the host, by direct convolution in double precision.
#pragma once

#include "kernels/train/data.h"

namespace clwatch::kernels {

struct Reference {
  double loss = 0;
  Parameters gradients;
};

Reference ComputeReference(BatchShape shape, const Batch& batch, const Parameters& weights);

}  // namespace clwatch::kernels
