/* A transforms.json. Each row of an accepted frame's rotation must have unit length. */
#include <math.h>

#include "splat/scene/loose_json.h"
#include "splat/scene/transforms.h"
#include "tests/scene/fuzz_input.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    struct capture capture = {0};
    struct source_file file = fuzz_file(data, bytes);
    struct error err;
    cJSON *json = NULL;
    bool ok = loose_json_read(&file, &json, &err) &&
              transforms_add_frames(json, false, &(struct job_host){0}, &capture, &err);
    for (size_t i = 0; ok && i < 3 * capture.shot_count; i++) {
        const double *axis = capture.shots[i / 3].pose.rotation[i % 3];
        if (!(fabs(axis[0] * axis[0] + axis[1] * axis[1] + axis[2] * axis[2] - 1) < 1e-3))
            abort();
    }
    cJSON_Delete(json);
    fclose(file.stream);
    capture_free(&capture);
    return 0;
}
