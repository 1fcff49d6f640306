/* Where a job's work goes: a device, with the job's scope and account on it.
 * Threads: the job's runner. */
#pragma once

#include "runtime/job_kind.h"
#include "splat/kernels/buffer.h"
#include "splat/kernels/kernels.h"

struct site {
    struct scope *scope;
    struct device *device;
    struct account *account;
    struct stream *stream;
    const struct kernels *kernels;
    size_t place; /* Among the job's devices in this process. */
};

/* What an op touches. */
struct access {
    struct variable *reads[3], *writes[3];
};

MUST_CHECK bool site_open(struct site *site, const struct job_devices *devices, size_t place,
                          struct error *err);

/* After a push has failed. Callers free memory on the way out, so it waits until no op is running,
 * and leaves the job's first error in *err. Returns false. */
bool site_give_up(const struct site *site, struct error *err);

MUST_CHECK bool site_push(const struct site *site, const char *name, op_function *run,
                          const void *args, size_t args_bytes, struct access access,
                          struct error *err);

/* These return once the work is done, so the host memory is the caller's again, failed or not. */
MUST_CHECK bool site_upload(const struct site *site, void *device_to, const void *host_from,
                            size_t bytes, struct variable *written, struct error *err);
MUST_CHECK bool site_download(const struct site *site, void *host_to, const void *device_from,
                              size_t bytes, struct variable *read, struct error *err);

/* Uploads on the copy stream. The host memory must last until the op has ended. */
MUST_CHECK bool site_prefetch(const struct site *site, void *device_to, const void *host_from,
                              size_t bytes, struct variable *written, struct error *err);

MUST_CHECK bool site_zero(const struct site *site, void *device_to, size_t bytes,
                          struct variable *written, struct error *err);

/* If the buffer must grow, this first waits for the ops on `user`. */
MUST_CHECK bool site_reserve(const struct site *site, struct buffer *buffer, size_t bytes,
                             struct variable *user, struct error *err);
