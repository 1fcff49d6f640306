/* Stands in for the rest of this folder in a build without nvcc. */
#include <unistd.h>

#include "runtime/backend.h"
#include "runtime/collective/transport.h"

static bool refuse(struct error *err)
{
    return error_set(err, ERR_DEVICE,
                     "this build has no CUDA support; for a GPU, install the CUDA toolkit (12 or "
                     "later) and build again");
}

bool cuda_count_gpus(int *count, bool *unexpected, struct error *err)
{
    *count = 0;
    *unexpected = access("/dev/nvidiactl", F_OK) == 0;
    return refuse(err);
}

bool cuda_backend_open(struct device_spec *spec, int number, const struct device_list *list,
                       struct error *err)
{
    (void)spec, (void)number, (void)list;
    return refuse(err);
}

const struct transport transport_nccl; /* No device has that type. */
