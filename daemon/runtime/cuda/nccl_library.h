/* The part of NCCL that gtrain uses, loaded when a job first needs it. The types are NCCL's own as
 * of 2.14, which later versions keep, so the build needs no nccl.h. */
#pragma once

#include "runtime/cuda.h"

enum { NCCL_OLDEST_VERSION = 21400 }; /* The first with non-blocking communicators. */
enum { NCCL_SUCCESS = 0, NCCL_IN_PROGRESS = 7 };
enum { NCCL_BYTE = 1, NCCL_FLOAT = 7 };
enum { NCCL_SUM = 0 };

#define NCCL_CONFIG_MAGIC 0xcafebeefu

struct ncclComm;

struct nccl_id {
    char bytes[128];
};

struct nccl_config {
    size_t size;
    unsigned magic, version;
    int blocking;
};

struct nccl_library {
    int (*get_version)(int *version);
    const char *(*get_error_string)(int result);
    const char *(*get_last_error)(struct ncclComm *comm);
    int (*get_unique_id)(struct nccl_id *id);
    int (*init_rank)(struct ncclComm **comm, int size, struct nccl_id id, int rank,
                     struct nccl_config *config);
    int (*get_async_error)(struct ncclComm *comm, int *result);
    int (*finalize)(struct ncclComm *comm);
    int (*destroy)(struct ncclComm *comm);
    int (*abort)(struct ncclComm *comm);
    int (*group_start)(void);
    int (*group_end)(void);
    int (*send)(const void *data, size_t count, int type, int peer, struct ncclComm *comm,
                cudaStream_t stream);
    int (*receive)(void *data, size_t count, int type, int peer, struct ncclComm *comm,
                   cudaStream_t stream);
    int (*all_reduce)(const void *from, void *to, size_t count, int type, int op,
                      struct ncclComm *comm, cudaStream_t stream);
};

/* libnccl.so.2, or the file that GTRAIN_NCCL names. It stays loaded. ERR_NOT_FOUND if it is
 * missing. */
MUST_CHECK bool nccl_library_load(struct nccl_library *library, struct error *err);
