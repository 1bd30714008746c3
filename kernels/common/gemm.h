// Matrix multiplication. As in real libraries, every variant is a kernel named sgemm, and only
// the build options tell them apart; gemm.cl lists them.
#pragma once

#include <string>

#include "kernels/common/device.h"

namespace clwatch::kernels {

// C is m by n, and each of its elements is a sum of k products.
struct GemmShape {
  int m, n, k;
};

class Gemm {
 public:
  Gemm(const Device& device, const std::string& options);

  // `patience` is how often a BOUNDED variant retries on NaN.
  void Enqueue(cl_command_queue queue, GemmShape shape, cl_mem a, cl_mem b, cl_mem c,
               cl_uint patience = 0) const;

  // Measures the patience for which a BOUNDED variant spins for about `seconds` on this device.
  cl_uint PatienceFor(double seconds, const Device& device, cl_command_queue queue) const;

 private:
  Program program_;
  Kernel kernel_;
  size_t splits_;
};

}  // namespace clwatch::kernels
