/* Holds gtrain's own declarations of NCCL against NVIDIA's header and library. */
#include <nccl.h>

#include "runtime/cuda/nccl_library.h"
#include "tests/support/harness.h"

#define SAME_FIELD(field) (offsetof(struct nccl_config, field) == offsetof(ncclConfig_t, field))

TEST(the_declarations_agree_with_the_header)
{
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    CHECK(t, SAME_FIELD(size) && SAME_FIELD(magic) && SAME_FIELD(version) && SAME_FIELD(blocking));
    CHECK(t, config.magic == NCCL_CONFIG_MAGIC && sizeof(struct nccl_id) == sizeof(ncclUniqueId));
    CHECK(t, NCCL_SUCCESS == (int)ncclSuccess && NCCL_IN_PROGRESS == (int)ncclInProgress);
    CHECK(t, NCCL_BYTE == (int)ncclUint8 && NCCL_FLOAT == (int)ncclFloat32 &&
                 NCCL_SUM == (int)ncclSum);
}

TEST(the_library_has_every_function)
{
    struct nccl_library library;
    struct error err;
    bool loaded = nccl_library_load(&library, &err);
    if (!loaded && err.code == ERR_NOT_FOUND)
        SKIP(t, "NCCL is not on the loader's path");
    CHECK_THAT(t, loaded, "%s", err.text);
}
