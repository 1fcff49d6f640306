/* A model of NCCL that enforces its documented rules, for non-blocking communicators in one
 * process. Breaking a rule is a fault. It exports NCCL's own names, for the real code to find with
 * dlsym. */
#pragma once

#include "sim.h"

#include "runtime/cuda/nccl_library.h"

enum { NCCL_INVALID_ARGUMENT = 4, NCCL_INVALID_USAGE = 5, NCCL_REMOTE_ERROR = 6 };
enum call_kind { CALL_SEND, CALL_RECEIVE, CALL_ALL_REDUCE };

struct call {
    struct call *next;
    enum call_kind kind;
    const void *from;
    void *to;
    size_t bytes;
    int peer;
    bool done;
};

/* The calls of one group on one communicator, which become one kernel. */
struct batch {
    struct batch *next;
    struct ncclComm *comm; /* NULL once it is aborted. */
    cudaStream_t stream;
    struct call *calls;
    struct work *work; /* NULL until it is on its stream. */
    bool started, stalled;
};

struct ncclComm {
    struct ncclComm *next; /* Among all that there have been, so that a stale one is known. */
    long id;
    int rank, size, device;
    enum { COMM_STARTING, COMM_READY, COMM_FINALIZED, COMM_GONE } state;
    int busy_polls; /* Left until the last call has been taken. */
    int error;
    const void *grouped_by; /* The thread whose open group has a call on it. */
    struct batch *batches;  /* Oldest first. */
};

/* nccl.c */
struct ncclComm *comm_find(long id, int rank);

/* nccl_kernels.c */
void batch_launch(struct batch *batch);
void batches_abort(struct ncclComm *comm);

int ncclGetVersion(int *version);
const char *ncclGetErrorString(int result);
const char *ncclGetLastError(struct ncclComm *comm);
int ncclGetUniqueId(struct nccl_id *id);
int ncclCommInitRankConfig(struct ncclComm **out, int size, struct nccl_id id, int rank,
                           struct nccl_config *config);
int ncclCommGetAsyncError(struct ncclComm *comm, int *result);
int ncclCommFinalize(struct ncclComm *comm);
int ncclCommDestroy(struct ncclComm *comm);
int ncclCommAbort(struct ncclComm *comm);
int ncclGroupStart(void);
int ncclGroupEnd(void);
int ncclSend(const void *data, size_t count, int type, int peer, struct ncclComm *comm,
             cudaStream_t stream);
int ncclRecv(void *data, size_t count, int type, int peer, struct ncclComm *comm,
             cudaStream_t stream);
int ncclAllReduce(const void *from, void *to, size_t count, int type, int op, struct ncclComm *comm,
                  cudaStream_t stream);
