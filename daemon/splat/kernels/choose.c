#include "splat/kernels/kernels.h"

#include <stdlib.h>
#include <string.h>

extern const struct kernels kernels_avx512, kernels_avx2, kernels_baseline, kernels_cuda;

size_t kernels_cpu_variants(const struct kernels *variants[MAX_CPU_VARIANTS])
{
    size_t count = 0;
#ifdef __x86_64__
    bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
    if (avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl"))
        variants[count++] = &kernels_avx512;
    if (avx2)
        variants[count++] = &kernels_avx2;
#endif
    variants[count++] = &kernels_baseline;
    return count;
}

bool kernels_choose(const struct device *device, const struct kernels **out, struct error *err)
{
#ifdef GTRAIN_CUDA
    if (device_type(device) == DEVICE_CUDA) {
        *out = &kernels_cuda;
        return true;
    }
#endif
    if (device_type(device) != DEVICE_CPU)
        return error_set(err, ERR_DEVICE, "this build has no kernels for %s", device_name(device));
    const struct kernels *variants[MAX_CPU_VARIANTS];
    size_t count = kernels_cpu_variants(variants);
    const char *wanted = getenv("GTRAIN_KERNELS");
    for (size_t i = 0; i < count; i++) {
        if (!wanted || !wanted[0] || strcmp(wanted, variants[i]->name) == 0) {
            *out = variants[i];
            return true;
        }
    }
    return error_set(err, ERR_DEVICE,
                     "GTRAIN_KERNELS is '%s', which this processor cannot run; its best is %s",
                     wanted, variants[0]->name);
}
