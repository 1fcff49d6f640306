/* How tests steer the simulator. docs/development.md says what it models and catches.
 * It stands in for a library with process-wide state, so it has such state too. Threads: any. */
#pragma once

#include "cuda_runtime_api.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A program starts with these from CUDASIM_DEVICES (1) and CUDASIM_DRIVER (CUDART_VERSION).
 * CUDASIM_TAKEN may name a file that lists the MiB which other programs hold now, on each GPU. */
struct cudasim_machine {
    int device_count;
    int driver_version; /* 0 for no driver. */
    int capability;     /* Such as 90. */
    size_t memory_bytes;
};

enum cudasim_point {
    CUDASIM_LAUNCH, /* The launch call fails. */
    CUDASIM_KERNEL, /* The kernel fails when it runs, and poisons its device. */
    CUDASIM_COPY,
    CUDASIM_MALLOC,
    CUDASIM_HOST_ALLOC,
    CUDASIM_NCCL_ERROR, /* One rank's collective never ends, and NCCL reports a remote error. */
    CUDASIM_NCCL_STALL, /* The same, and nothing is reported. */
    CUDASIM_POINTS,
};

/* Cures poisoned devices and forgets faults, as a new process would. Close all devices first. */
void cudasim_restart(struct cudasim_machine machine);

/* Lets `spared` pass the point, then fails one. CUDASIM_FAIL=kernel:SPARED:CODE does the same. */
void cudasim_inject(enum cudasim_point point, long spared, cudaError_t status);

/* The first fault found since the restart, or "". Each is also printed, and poisons its device. */
const char *cudasim_fault(void);

struct cudasim_counts {
    long launches, allocations, waits; /* So far. Asking whether work has ended is no wait. */
    long live_objects;                 /* Allocations, streams, events and communicators. */
    long collectives, aborts;          /* Of NCCL, for each rank. */
};

struct cudasim_counts cudasim_counts(void);

#ifdef __cplusplus
}
#endif
