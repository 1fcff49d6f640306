/* A PLY point cloud. Whatever is accepted must have at least three bytes for each point. */
#include "splat/scene/point_cloud.h"
#include "tests/scene/fuzz_input.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    struct capture capture = {0};
    struct source_file file = fuzz_file(data, bytes);
    struct error err;
    if (point_cloud_parse(&file, &(struct job_host){0}, &capture, &err) &&
        capture.point_count > bytes / 3)
        abort();
    fclose(file.stream);
    capture_free(&capture);
    return 0;
}
