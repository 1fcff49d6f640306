#include "runtime/transfer.h"

bool transfer_upload(struct stream *stream, const void *args, struct error *err)
{
    const struct transfer *t = args;
    return stream_upload(stream, t->to, t->from, t->bytes, err);
}

bool transfer_download(struct stream *stream, const void *args, struct error *err)
{
    const struct transfer *t = args;
    return stream_download(stream, t->to, t->from, t->bytes, err);
}

bool transfer_zero(struct stream *stream, const void *args, struct error *err)
{
    const struct transfer *t = args;
    return stream_zero(stream, t->to, t->bytes, err);
}
