#include "runtime/cuda/nccl_library.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#ifndef NCCL_FILE /* The simulator has its model in the program itself. */
#define NCCL_FILE "libnccl.so.2"
#endif

#define REMEDY "install libnccl2, or name the library in GTRAIN_NCCL"

bool nccl_library_load(struct nccl_library *l, struct error *err)
{
    const struct {
        const char *name;
        void *entry;
    } functions[] = {
        {"ncclGetVersion", &l->get_version},
        {"ncclGetErrorString", &l->get_error_string},
        {"ncclGetLastError", &l->get_last_error},
        {"ncclGetUniqueId", &l->get_unique_id},
        {"ncclCommInitRankConfig", &l->init_rank},
        {"ncclCommGetAsyncError", &l->get_async_error},
        {"ncclCommFinalize", &l->finalize},
        {"ncclCommDestroy", &l->destroy},
        {"ncclCommAbort", &l->abort},
        {"ncclGroupStart", &l->group_start},
        {"ncclGroupEnd", &l->group_end},
        {"ncclSend", &l->send},
        {"ncclRecv", &l->receive},
        {"ncclAllReduce", &l->all_reduce},
    };
    const char *named = getenv("GTRAIN_NCCL");
    void *library = dlopen(named && named[0] ? named : NCCL_FILE, RTLD_NOW);
    if (!library)
        return error_set(err, ERR_NOT_FOUND, "a job on several GPUs needs NCCL: %s; " REMEDY,
                         dlerror());
    bool complete = true;
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        void *address = dlsym(library, functions[i].name);
        memcpy(functions[i].entry, &address, sizeof address);
        complete &= address != NULL;
    }
    int version = 0;
    if (complete && l->get_version(&version) == NCCL_SUCCESS && version >= NCCL_OLDEST_VERSION)
        return true;
    return error_set(err, ERR_DEVICE, "a job on several GPUs needs NCCL 2.14 or later; " REMEDY);
}
