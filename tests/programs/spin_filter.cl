// For ffmpeg's program_opencl filter: copies the picture, but never gets past the fourth frame.
__kernel void shade(__write_only image2d_t output, unsigned int frame,
                    __read_only image2d_t input) {
  const int2 at = (int2)(get_global_id(0), get_global_id(1));
  volatile int stuck = frame == 3 && at.x == 0 && at.y == 0;
  while (stuck) {}
  write_imagef(output, at, read_imagef(input, at));
}
