/* The first byte picks the encoding and the file. Cameras that parse also go through the lens. */
#include "splat/scene/colmap_records.h"
#include "splat/scene/undistort.h"
#include "tests/scene/fuzz_input.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    if (bytes == 0)
        return 0;
    struct capture capture = {0};
    struct colmap model = {.host = &(struct job_host){0}, .file_name = "", .capture = &capture};
    struct colmap_camera first = {1, lens_model_by_name("PINHOLE"), 8, 6, {9, 9, 4, 3}};
    struct source_file file = fuzz_file(data + 1, bytes - 1);
    struct error err;
    enum colmap_part part = data[0] / 2 % COLMAP_PART_COUNT;
    if (!colmap_add_camera(&model, &first, &err))
        abort();
    bool ok = (data[0] % 2 ? colmap_read_text : colmap_read_binary)(&model, part, &file, &err) &&
              colmap_index_cameras(&model, &err) &&
              (part != COLMAP_IMAGES || capture_sort(&capture, &err));
    if (ok && part == COLMAP_CAMERAS) {
        const struct colmap_camera *c = &model.cameras[model.camera_count - 1];
        struct lens lens = lens_from_parameters(c->model, c->parameters);
        const double *terms = lens.terms;
        struct undistortion u =
            undistortion_plan(&lens, (struct film){terms[LENS_FX], terms[LENS_FY], terms[LENS_CX],
                                                   terms[LENS_CY], (int)c->width, (int)c->height});
        if (u.to.width < u.from.width || u.to.height < u.from.height)
            abort();
    }
    fclose(file.stream);
    free(model.cameras);
    capture_free(&capture);
    return 0;
}
