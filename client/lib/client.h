/* Inside the library: what its files share. */
#pragma once

#include "client/lib/gtrain.h"
#include "client/lib/stream.h"

struct gtrain_client {
    struct gtrain_stream stream;
    int last_request_id;
    bool expects_return;
    bool is_patient; /* With a hello, since a person may be typing a password. */
};

/* As gtrain_call, with raw bytes after the request. */
MUST_CHECK bool gtrain_call_with_bulk(struct gtrain_client *client, const char *method,
                                      cJSON *params, const void *bulk, size_t bulk_bytes,
                                      cJSON **result, struct error *err);
