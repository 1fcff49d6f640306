/* A request of the original trainer's remote viewer, SIBR_remoteGaussian_app. No I/O here. */
#pragma once

#include "runtime/viewing.h"

struct sibr_request {
    bool has_size; /* Without one, the viewer asks only for the path, and the rest is zero. */
    struct frame_request frame;
    bool trains, keeps_alive;
};

/* Tells it from a control message on the same port. */
bool is_sibr_request(const cJSON *json);

/* A size or a camera that cannot be drawn is ERR_USAGE. */
MUST_CHECK bool sibr_request_parse(const cJSON *json, struct sibr_request *out, struct error *err);
