/* Inside the library: what its files share. */
#pragma once

#include "client/lib/gtrain.h"
#include "client/lib/stream.h"

struct gtrain_client {
    struct gtrain_stream stream;
    int last_request_id;
};

/* {"id": id}, or NULL without memory. */
cJSON *gtrain_job_params(int64_t id);
