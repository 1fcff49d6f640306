/* convert_driver IN OUT [UPRIGHT [CROP [DEGREE]]]: `convert` alone, for the tests in Python. */
#include <stdlib.h>

#include "splat/export/convert.h"

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    struct convert_settings settings = {.limit_degree = argc > 5};
    struct convert_result r;
    struct error err;
    if (settings.limit_degree)
        settings.sh_degree = (int)strtol(argv[5], NULL, 10);
    if (!upright_parse(argc > 3 ? argv[3] : NULL, &settings.upright, &err) ||
        !crop_parse(argc > 4 ? argv[4] : NULL, &settings.crop, &err) ||
        !convert(argv[1], argv[2], &settings, &r, &err)) {
        fprintf(stderr, "%s\n", err.text);
        return err.code == ERR_USAGE ? 2 : 1;
    }
    const double *down = r.placement.rotation[1];
    printf(
        "{\"format\": \"%s\", \"count\": %zu, \"dropped\": %zu, \"cropped\": %zu, \"degree\": %d, "
        "\"up\": [%f, %f, %f], \"warning\": \"%s\"}\n",
        cloud_format_name(r.input_format), r.count, r.dropped, r.cropped, r.sh_degree, -down[0],
        -down[1], -down[2], r.warning);
    return 0;
}
