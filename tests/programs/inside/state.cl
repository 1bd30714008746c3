// A twin would count in a variable of its own.
__global int launches = 0;

__kernel void count(__global int* data, __global float* unused, int fault) {
  if (get_global_id(0) != 0) return;
  do data[0] = ++launches; while (*(volatile __global int*)(data + 1) == fault);
}
