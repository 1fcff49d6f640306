/* One errand's work. The job is given back before the encoding, which needs none of it. */
#include <stdlib.h>
#include <turbojpeg.h>

#include "net/view/gallery.h"

enum { FULL_COLOUR_QUALITY = 90, MAX_SCENE_FILE_BYTES = 1 << 30 };

static bool encode_jpeg(const struct rgb_image *image, struct errand *errand, struct error *err)
{
    int sampling = errand->jpeg_quality >= FULL_COLOUR_QUALITY ? TJSAMP_444 : TJSAMP_420;
    unsigned long bytes = tjBufSize(image->width, image->height, sampling);
    unsigned char *jpeg = malloc(bytes);
    tjhandle encoder = jpeg ? tjInitCompress() : NULL;
    bool ok = encoder &&
              tjCompress2(encoder, image->pixels, image->width, 0, image->height, TJPF_RGB, &jpeg,
                          &bytes, sampling, errand->jpeg_quality, TJFLAG_NOREALLOC) == 0;
    if (encoder)
        tjDestroy(encoder);
    if (!ok) {
        free(jpeg);
        return error_set(err, ERR_MEMORY, "no memory to encode a %dx%d picture", image->width,
                         image->height);
    }
    errand->bytes = (char *)jpeg;
    errand->byte_count = bytes;
    return true;
}

static bool take_picture(struct errand *errand, struct rgb_image *image, struct error *err)
{
    errand->width = image->width;
    errand->height = image->height;
    if (errand->jpeg_quality)
        return encode_jpeg(image, errand, err);
    errand->bytes = (char *)image->pixels;
    errand->byte_count = 3 * (size_t)image->width * (size_t)image->height;
    image->pixels = NULL;
    return true;
}

static bool read_scene_file(struct errand *errand, struct error *err)
{
    struct result_part part;
    if (!store_read_result(errand->folder, errand->file, 0, MAX_SCENE_FILE_BYTES, &part, err))
        return false;
    errand->bytes = part.data;
    errand->byte_count = part.bytes;
    return true;
}

static bool lacks(const char *what, struct error *err)
{
    return error_set(err, ERR_USAGE, "this kind of job has no %s", what);
}

static bool look(struct errand *errand, const struct sight *sight, struct rgb_image *image,
                 struct error *err)
{
    const struct job_viewing *v = sight->viewing;
    switch (errand->type) {
    case ERRAND_FRAME:
        return v->render(sight->subject, &errand->frame, image, err);
    case ERRAND_PHOTO:
        return v->photograph ? v->photograph(sight->subject, errand->number, image, err)
                             : lacks("photographs", err);
    case ERRAND_CAMERAS:
        return v->describe ? v->describe(sight->subject, errand->number, &errand->json, err)
                           : lacks("cameras", err);
    case ERRAND_SCENE:
        break;
    }
    return true;
}

double errand_run(struct errand *errand, struct visit *visit)
{
    struct error *err = &errand->err;
    struct rgb_image image = {0};
    struct sight sight;
    errand->ok = visit_enter(visit, &sight, err);
    if (!errand->ok)
        return 0;
    errand->step = sight.step;
    /* On a full disk a frame is still worth having, without its folder. */
    bool has_folder =
        errand->wants_folder &&
        (sight.viewing->write_scene ? visit_scene_folder(visit, &sight, errand->folder, err)
                                    : lacks("scene", err));
    if (!has_folder)
        errand->folder[0] = '\0';
    errand->ok = (has_folder || errand->type != ERRAND_SCENE) && look(errand, &sight, &image, err);
    visit_leave(visit);
    errand->ok = errand->ok && (!image.pixels || take_picture(errand, &image, err)) &&
                 (!errand->file || read_scene_file(errand, err));
    free(image.pixels);
    return visit_settle(visit);
}
