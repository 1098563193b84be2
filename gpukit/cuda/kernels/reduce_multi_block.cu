// The change: one launch does it all. A few blocks stride over the array, and each
// adds its sum to the total, in an order that can vary on a GPU.
__device__ float warp_sum(float v) {
    for (int d = 16; d > 0; d /= 2) v += __shfl_down_sync(~0u, v, d);
    return v;  // right in lane 0
}

__global__ void reduce_multi_block(int n, const float* x, float* total) {
    __shared__ float of_warp[8];
    int t = threadIdx.x;

    float sum = 0.0f;
    for (int first = blockIdx.x * 4096; first < n; first += gridDim.x * 4096) {
        #pragma unroll  // a fixed count lets the compiler start all 16 loads together
        for (int j = 0; j < 16; j++) {
            int i = first + 256 * j + t;
            sum += i < n ? x[i] : 0.0f;
        }
    }
    sum = warp_sum(sum);
    if (t % 32 == 0) of_warp[t / 32] = sum;
    __syncthreads();

    if (t / 32 == 0) sum = warp_sum(t < 8 ? of_warp[t] : 0.0f);
    if (t == 0) atomicAdd(total, sum);
}
