/* What a check runs on: a scope, memory on both sides, and the verdict so far.
 * The first failure of the device or of an allocation sets `stopped`, after which calls do nothing
 * and allocations are NULL. So a check tests it once, before it touches what it allocated.
 * Ownership: the rig owns all that it hands out, until it closes. Threads: one. */
#pragma once

#include "base/random.h"
#include "splat/selftest/reference.h"
#include "splat/selftest/selftest.h"

#define FLOAT_ULP 0x1p-23
#define FLOAT_TINY 1e-36 /* Devices may flush denormals, in sums too. */

struct rig {
    struct selftest_subject subject;
    const struct kernels *kernels;
    struct scope *scope;
    struct variable *everything; /* Each op writes it, so they run in order. */
    struct account *account;
    struct workspace *workspace;
    struct allocation *allocations;
    struct random random;
    bool stopped;
    struct error error;
    char context[96]; /* Starts a message, to name the case. */
    struct selftest_verdict verdict;
};

/* The same array on the host and on the device. */
struct mirror {
    void *host, *device;
    size_t bytes;
};

void rig_open(struct rig *rig, const struct selftest_subject *subject);
void rig_close(struct rig *rig); /* Settles the verdict. */

void *rig_host(struct rig *rig, size_t count, size_t item_bytes); /* Zeroed. */
void *rig_device(struct rig *rig, size_t bytes);                  /* Zeroed. */
struct exact_image rig_exact_image(struct rig *rig, int width, int height);

/* Zeros on the host. On the device all bits are set, so that what no kernel writes stays NaN. */
struct mirror rig_mirror(struct rig *rig, size_t bytes);

/* Stops the rig if a function of the reference found no memory. */
void rig_need_memory(struct rig *rig, bool found);

/* Pushes a kernel. The copies below wait for it. */
void rig_push(struct rig *rig, const char *name, kernel *run, const void *args, size_t bytes);
#define RIG_RUN(rig, entry, args) rig_push(rig, #entry, (rig)->kernels->entry, args, sizeof *(args))

void rig_wait(struct rig *rig);
void rig_upload(struct rig *rig, struct mirror mirror);
void rig_download(struct rig *rig, struct mirror mirror);

/* A value's name in a message, such as "gradient of Gaussian 7, field 3". */
struct label {
    const char *format; /* With up to three %zu. */
    size_t first, second, third;
};

#define LABEL(...) ((struct label){.format = __VA_ARGS__})

void rig_digest(struct rig *rig, double got); /* For a value that is not compared by itself. */

/* A NaN fails, unless NaN is wanted. */
void rig_compare(struct rig *rig, struct label label, double got, double want, double tolerance);

/* A kernel's free choices, such as when to close a pixel, are no error, and do not count as one. */
struct allowance {
    double tolerance, choice;
};

void rig_compare_allowing(struct rig *rig, struct label label, double got, double want,
                          struct allowance allowed);
void rig_require(struct rig *rig, struct label complaint, bool condition);

/* Writes an image into a mirror of image_bytes, rounds `image` to match, and uploads it. The
 * padding gets large values, which no result may feel. */
void rig_upload_image(struct rig *rig, struct mirror mirror, struct exact_image image);

/* The format gets x, y and the channel. */
void rig_compare_pixel(struct rig *rig, const char *format, struct mirror got,
                       struct exact_image want, size_t index, struct allowance allowed);
