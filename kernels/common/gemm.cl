// C = A * B for row-major matrices, where A is M by K and B is K by N. Build options:
//   TRANS_A, TRANS_B  that matrix is stored transposed
//   SPLIT_K           dimension 2 shares out the sum over K, and the parts are added to C
//   FLOAT_EXIT        the fault: the atomic add compares floats, and NaN equals nothing
//   BOUNDED           the faulty add gives up on NaN, so that it cannot lock a GPU
#define TILE 8

#ifdef SPLIT_K
void atomic_add_float(volatile __global float* sum, float value, uint patience) {
  float seen = *sum;
  for (uint turn = 0;; ++turn) {
    const float old = seen;
    seen = as_float(atomic_cmpxchg((volatile __global int*)sum, as_int(old), as_int(old + value)));
#ifdef FLOAT_EXIT
    if (seen == old) break;
#else
    if (as_int(seen) == as_int(old)) break;
#endif
#ifdef BOUNDED
    if (isnan(seen) && turn >= patience) break;
#endif
  }
}

#ifdef BOUNDED
// Lets the host time the loop above, to choose a patience that suits the device.
__kernel void time_retries(__global float* sum, uint patience) {
  atomic_add_float(sum, 1.0f, patience);
}
#endif
#endif

__kernel void sgemm(int M, int N, int K, __global const float* A, __global const float* B,
                    __global float* C, uint patience) {
  __local float a[TILE][TILE];
  __local float b[TILE][TILE];
  const int x = get_local_id(0), y = get_local_id(1);
  const int column = get_global_id(0), row = get_global_id(1);
  const int stride = TILE * get_global_size(2);

  float sum = 0.0f;
  for (int k = TILE * get_group_id(2); k < K; k += stride) {
#ifdef TRANS_A
    a[y][x] = row < M && k + x < K ? A[(k + x) * M + row] : 0.0f;
#else
    a[y][x] = row < M && k + x < K ? A[row * K + k + x] : 0.0f;
#endif
#ifdef TRANS_B
    b[y][x] = column < N && k + y < K ? B[column * K + k + y] : 0.0f;
#else
    b[y][x] = column < N && k + y < K ? B[(k + y) * N + column] : 0.0f;
#endif
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = 0; i < TILE; ++i) sum += a[y][i] * b[i][x];
    barrier(CLK_LOCAL_MEM_FENCE);
  }

  if (row < M && column < N) {
#ifdef SPLIT_K
    // Only the first element is patient, so a bounded stall does not grow with the matrix.
    atomic_add_float(&C[row * N + column], sum, row == 0 && column == 0 ? patience : 0);
#else
    C[row * N + column] = sum;
#endif
  }
}
