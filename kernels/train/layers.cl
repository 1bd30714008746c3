// Images are stored as [channel][sample][y][x]; `pixels` counts one channel of the whole batch.
// Filters are 3x3 and images are padded with zeros. Each kernel has `count` useful work items.

__kernel void im2col(int count, int side, int pixels, __global const float* image,
                     __global float* columns) {
  const int i = get_global_id(0);
  if (i >= count) return;
  const int pixel = i % pixels, tap = i / pixels % 9, channel = i / pixels / 9;
  const int dx = tap % 3 - 1, dy = tap / 3 - 1;
  const int x = pixel % side + dx, y = pixel / side % side + dy;
  const bool inside = x >= 0 && x < side && y >= 0 && y < side;
  columns[i] = inside ? image[channel * pixels + pixel + dy * side + dx] : 0.0f;
}

__kernel void col2im(int count, int side, int pixels, __global const float* columns,
                     __global float* image) {
  const int i = get_global_id(0);
  if (i >= count) return;
  const int pixel = i % pixels, channel = i / pixels;
  float sum = 0.0f;
  for (int tap = 0; tap < 9; ++tap) {
    const int dx = tap % 3 - 1, dy = tap / 3 - 1;
    const int x = pixel % side - dx, y = pixel / side % side - dy;
    if (x >= 0 && x < side && y >= 0 && y < side) {
      sum += columns[(channel * 9 + tap) * pixels + pixel - dy * side - dx];
    }
  }
  image[i] = sum;
}

__kernel void relu(int count, __global float* values) {
  const int i = get_global_id(0);
  if (i < count) values[i] = fmax(values[i], 0.0f);
}

__kernel void relu_bwd(int count, __global const float* values, __global float* gradient) {
  const int i = get_global_id(0);
  if (i < count && values[i] <= 0.0f) gradient[i] = 0.0f;
}

__kernel void mean_pool(int count, int area, __global const float* image, __global float* means) {
  const int i = get_global_id(0);
  if (i >= count) return;
  float sum = 0.0f;
  for (int p = 0; p < area; ++p) sum += image[i * area + p];
  means[i] = sum / area;
}

__kernel void mean_pool_bwd(int count, int area, __global const float* means,
                            __global float* image) {
  const int i = get_global_id(0);
  if (i < count) image[i] = means[i / area] / area;
}

// The cross-entropy of each sample and its gradient, averaged over the samples that have a label.
// In a batch with none, every share is 0 / 0.
__kernel void softmax_bwd(int count, int classes, int labelled, __global const float* logits,
                          __global const int* labels, __global float* gradient,
                          __global float* losses) {
  const int i = get_global_id(0);
  if (i >= count) return;
  float top = logits[i];
  for (int c = 1; c < classes; ++c) top = fmax(top, logits[c * count + i]);
  float total = 0.0f;
  for (int c = 0; c < classes; ++c) total += exp(logits[c * count + i] - top);

  const float share = (labels[i] >= 0 ? 1.0f : 0.0f) / labelled;
  for (int c = 0; c < classes; ++c) {
    const float probability = exp(logits[c * count + i] - top) / total;
    gradient[c * count + i] = share * (probability - (c == labels[i] ? 1.0f : 0.0f));
  }
  losses[i] = share * (log(total) + top - logits[max(labels[i], 0) * count + i]);
}

__kernel void sgd_step(int count, float rate, __global const float* gradient,
                       __global float* weights) {
  const int i = get_global_id(0);
  if (i < count) weights[i] -= rate * gradient[i];
}
