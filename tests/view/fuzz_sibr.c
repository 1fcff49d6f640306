/* A SIBR viewer's request. Whatever is accepted must be a camera that the kernels can take. */
#include <math.h>
#include <stdlib.h>

#include "net/view/sibr_request.h"
#include "proto/frame.h"
#include "tests/support/fuzz_target.h"

static bool is_drawable(const struct frame_request *frame)
{
    const struct view_camera *c = &frame->camera;
    double sum = c->fx + c->fy + c->cx + c->cy + log(frame->scale);
    for (int i = 0; i < 3; i++)
        sum += c->position[i] + c->rotation[i][0] + c->rotation[i][1] + c->rotation[i][2];
    return isfinite((float)sum) && c->fx > 0 && c->fy > 0 && c->width > 0 && c->height > 0 &&
           (int64_t)c->width * c->height <= VIEW_MAX_PIXELS;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    struct sibr_request request;
    struct error err;
    cJSON *json;
    if (!frame_parse((const char *)data, bytes, &json, &err))
        return 0;
    (void)is_sibr_request(json); /* It judges only a connection's first frame. */
    if (sibr_request_parse(json, &request, &err) &&
        (request.has_size ? !is_drawable(&request.frame) : request.frame.camera.width != 0))
        abort();
    cJSON_Delete(json);
    return 0;
}
