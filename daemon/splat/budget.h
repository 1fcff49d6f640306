/* How much device memory a job takes, and how many Gaussians a limit leaves room for. */
#pragma once

#include "runtime/job_kind.h"
#include "splat/dataset.h"

/* All that sets a job's need, but for its count of Gaussians. */
struct demand {
    enum device_type device;
    size_t devices;
    const struct splat_options *options; /* As the strategy filled them in. */
    size_t pixels, photo_bytes;          /* Of the largest photograph. */
    size_t threads;                      /* Of a CPU device; 1 until the devices are known. */
    bool lean_harmonics;                 /* The model's; a resumed one may lack its strategy's. */
};

struct demand demand_of(const struct dataset *d, const struct splat_options *options,
                        enum device_type device, size_t devices);

/* On each device. The first leaves out the model: it is the records, lists and images of a step. */
size_t demand_step_bytes(const struct demand *demand, size_t gaussians);
size_t demand_bytes(const struct demand *demand, size_t gaussians);

/* The most Gaussians whose need is within `bytes`; perhaps none. */
size_t demand_room(const struct demand *demand, size_t bytes);

/* Unless so many fit, fails with the need, the limit and the options that would help. */
MUST_CHECK bool demand_check(const struct demand *demand, size_t gaussians, size_t limit_bytes,
                             struct error *err);

/* The kind's `plan`. */
MUST_CHECK bool budget_plan(const struct job_host *host, const struct device_offer *offer,
                            struct memory_plan *plan, struct error *err);
