/* The header's checksum is put right first, or no input would get past it. */
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "jobs/checkpoint.h"
#include "tests/support/fuzz_target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    unsigned char *copy = calloc(1, bytes + 1);
    if (!copy)
        return 0;
    memcpy(copy, data, bytes);
    if (bytes >= CHECKPOINT_HEADER_BYTES) {
        uint32_t sum = (uint32_t)crc32(0, copy, CHECKPOINT_HEADER_BYTES - sizeof sum);
        memcpy(copy + CHECKPOINT_HEADER_BYTES - sizeof sum, &sum, sizeof sum);
    }
    struct checkpoint checkpoint = {0};
    struct error err = {0};
    FILE *file = fmemopen(copy, bytes + 1, "rb");
    if (!file)
        abort();
    if (!checkpoint_parse(&checkpoint, file, bytes, &err) && err.code != ERR_INPUT &&
        err.code != ERR_USAGE)
        abort();
    snapshot_close(&checkpoint.snapshot);
    fclose(file);
    free(copy);
    return 0;
}
