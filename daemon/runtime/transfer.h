/* Ops that do nothing but one copy or fill. Each is an op_function, and takes a struct transfer. */
#pragma once

#include "runtime/device.h"

struct transfer {
    void *to;
    const void *from; /* Unused by transfer_zero. */
    size_t bytes;
};

MUST_CHECK bool transfer_upload(struct stream *stream, const void *args, struct error *err);
MUST_CHECK bool transfer_download(struct stream *stream, const void *args, struct error *err);
MUST_CHECK bool transfer_zero(struct stream *stream, const void *args, struct error *err);
