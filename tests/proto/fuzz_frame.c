/* A stream of frames. Whatever is accepted must be accepted again once it is encoded. */
#include <stdlib.h>

#include "proto/frame.h"
#include "tests/support/fuzz_target.h"

static void check_body(const char *body, size_t bytes)
{
    cJSON *json, *again;
    struct error err;
    if (!frame_parse(body, bytes, &json, &err))
        return;
    char *frame = frame_encode(json, &bytes);
    if (!frame ||
        !frame_parse(frame + FRAME_HEADER_BYTES, bytes - FRAME_HEADER_BYTES, &again, &err))
        abort();
    cJSON_Delete(again);
    cJSON_Delete(json);
    free(frame);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    struct error err;
    size_t length;
    while (bytes >= FRAME_HEADER_BYTES &&
           frame_length(data, FRAME_MAX_REQUEST_BYTES, &length, &err)) {
        length = MIN(length, bytes - FRAME_HEADER_BYTES);
        check_body((const char *)data + FRAME_HEADER_BYTES, length);
        data += FRAME_HEADER_BYTES + length;
        bytes -= FRAME_HEADER_BYTES + length;
    }
    return 0;
}
