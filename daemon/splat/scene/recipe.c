#include "splat/scene/recipe.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "splat/scene/photo.h"

enum { ORIGINAL_MAX_WIDTH = 1600 };

/* For each full-size pixel: RGBA, and either its planes or a progressive JPEG's coefficients. */
enum { DECODING_BYTES_PER_PIXEL = 10 };

struct size {
    int width, height;
};

/* Whether one scale gives both sides, each rounded either way. */
static bool same_shape(int64_t width, int64_t height, struct size other)
{
    return llabs(width * other.height - height * other.width) < other.width + other.height;
}

static bool check_shape(const struct image_header *h, struct size camera, struct error *err)
{
    bool turned = (int64_t)(h->width - h->height) * (camera.width - camera.height) < 0;
    if (!turned && same_shape(h->width, h->height, camera))
        return true;
    return error_set(err, ERR_USAGE, "the photograph is %dx%d but its camera is %dx%d: %s",
                     h->width, h->height, camera.width, camera.height,
                     turned && same_shape(h->height, h->width, camera)
                         ? "width and height are swapped; turn it back to how it was reconstructed "
                           "(EXIF rotation is not applied)"
                         : "the shapes differ; use the photographs that the model was made from, "
                           "resized if you like but not cropped");
}

static bool check_mask_shape(const struct image_header *mask, const struct image_header *photo,
                             struct error *err)
{
    return same_shape(mask->width, mask->height, (struct size){photo->width, photo->height}) ||
           same_shape(photo->width, photo->height, (struct size){mask->width, mask->height}) ||
           error_set(err, ERR_USAGE,
                     "the mask is %dx%d but its photograph is %dx%d; make it again, or pass "
                     "--masks=false",
                     mask->width, mask->height, photo->width, photo->height);
}

/* Fills in what the model left to the photograph. */
static struct film film_of(const struct shot *shot, const struct image_header *h)
{
    const double *terms = shot->lens.terms, *fields = shot->fields_of_view;
    struct film f = {terms[LENS_FX],
                     terms[LENS_FY],
                     terms[LENS_CX],
                     terms[LENS_CY],
                     shot->width ? shot->width : h->width,
                     shot->height ? shot->height : h->height};
    if (fields[0] > 0)
        f.fx = 0.5 * f.width / tan(0.5 * fields[0]);
    if (fields[1] > 0)
        f.fy = 0.5 * f.height / tan(0.5 * fields[1]);
    f.fx = f.fx > 0 ? f.fx : f.fy;
    f.fy = f.fy > 0 ? f.fy : f.fx;
    f.cx = isnan(f.cx) ? 0.5 * f.width : f.cx;
    f.cy = isnan(f.cy) ? 0.5 * f.height : f.cy;
    return f;
}

static struct size divided(struct size s, double divisor, double (*rounding)(double))
{
    return (struct size){(int)fmax(rounding(s.width / divisor), 1),
                         (int)fmax(rounding(s.height / divisor), 1)};
}

static struct size capped(struct size s, int most)
{
    int longer = MAX(s.width, s.height);
    return longer > most ? divided(s, (double)longer / most, round) : s;
}

/* The original trainer's arithmetic, with its rounding. */
static struct size at_resolution(struct size s, int resolution)
{
    if (resolution == 1 || resolution == 2 || resolution == 4 || resolution == 8)
        return divided(s, resolution, nearbyint);
    int width = resolution < 0 ? MIN(s.width, ORIGINAL_MAX_WIDTH) : resolution;
    return divided(s, (double)s.width / width, trunc);
}

static struct size size_for(struct size s, const struct scene_settings *settings, bool *is_capped)
{
    if (!settings->resolution && settings->downscale <= 1 && !settings->max_side) {
        *is_capped = MAX(s.width, s.height) > PHOTO_USUAL_MAX_SIDE;
        return capped(s, PHOTO_USUAL_MAX_SIDE);
    }
    if (settings->resolution)
        s = at_resolution(s, settings->resolution);
    s = divided(s, MAX(settings->downscale, 1), round);
    return capped(s, settings->max_side ? settings->max_side : PHOTO_MAX_SIDE);
}

static bool examine(const struct source *source, const char *name, enum scrutiny scrutiny,
                    struct image_header *header, struct digest *digest, struct error *err)
{
    struct source_file file;
    if (!source_open_file(source, name, &file, err))
        return false;
    bool ok = image_probe(&file, header, err) &&
              (scrutiny < SCRUTINY_ENDS || image_check_end(&file, err)) &&
              (scrutiny < SCRUTINY_CONTENT || digest_add_file(digest, &file, err));
    fclose(file.stream);
    return ok;
}

bool recipe_plan(struct recipe *r, const struct source *source, const struct shot *shot,
                 const struct scene_settings *settings, enum scrutiny scrutiny, struct error *err)
{
    *r = (struct recipe){.shot = shot};
    const struct image_header *h = &r->header;
    if (!examine(source, shot->file, scrutiny, &r->header, &r->digest, err))
        return error_prefix(err, "%s", shot->file);
    struct film film = film_of(shot, h);
    if (!check_shape(h, (struct size){film.width, film.height}, err))
        return error_prefix(err, "%s", shot->file);
    struct image_header mask;
    if (shot->mask && !(examine(source, shot->mask, scrutiny, &mask, &r->mask_digest, err) &&
                        check_mask_shape(&mask, h, err)))
        return error_prefix(err, "%s", shot->mask);

    struct undistortion *u = &r->undistortion;
    *u = undistortion_plan(&shot->lens, film_resized(film, h->width, h->height));
    struct size out = size_for((struct size){u->to.width, u->to.height}, settings, &r->is_capped);
    u->from = film_resized(u->from, (int)fmax(round((double)h->width * out.width / u->to.width), 1),
                           (int)fmax(round((double)h->height * out.height / u->to.height), 1));
    u->to = film_resized(u->to, out.width, out.height);
    r->is_masked = shot->mask || undistortion_has_gaps(u);
    return true;
}

struct view recipe_view(const struct recipe *r)
{
    const struct film *film = &r->undistortion.to;
    struct view view = {.name = r->shot->name,
                        .camera = r->shot->pose,
                        .photo = {.width = film->width,
                                  .height = film->height,
                                  .channels = r->header.may_have_alpha ? 4 : 3,
                                  .masked = r->is_masked},
                        .is_held_out = r->shot->is_held_out};
    view.camera.fx = film->fx;
    view.camera.fy = film->fy;
    view.camera.cx = film->cx;
    view.camera.cy = film->cy;
    return view;
}

uint64_t recipe_working_bytes(const struct recipe *r)
{
    struct photo shape = recipe_view(r).photo;
    return (uint64_t)r->header.width * r->header.height * DECODING_BYTES_PER_PIXEL +
           2 * photo_bytes(&shape);
}

static bool decode_unchanged(const struct source *source, const char *name,
                             const struct digest *planned, struct size size, struct photo *out,
                             struct image_header *header, struct error *err)
{
    struct source_file file;
    struct digest now = {{0}};
    if (!source_open_file(source, name, &file, err)) {
        err->code = err->code == ERR_MEMORY ? ERR_MEMORY : ERR_IO;
        return error_prefix(err, "%s", name);
    }
    bool ok = digest_add_file(&now, &file, err) &&
              (memcmp(&now, planned, sizeof now) == 0 ||
               error_set(err, ERR_IO, "the file has changed since the scene was loaded")) &&
              (!header || image_probe(&file, header, err)) &&
              image_decode(&file, size.width, size.height, out, err);
    fclose(file.stream);
    return ok || error_prefix(err, "%s", name);
}

/* Leaves one plane of 0 and 255. Black or clear pixels are ignored, or with `is_inverted` the
 * others. A mask that is black all over but has alpha is drawn in its alpha. */
static void flatten_mask(struct photo *mask, bool is_jpeg, bool is_inverted)
{
    size_t pixels = (size_t)mask->width * mask->height;
    uint8_t *p = mask->planes, brightest = 0;
    for (size_t i = 0; i < pixels; i++)
        brightest |= p[i] |= p[pixels + i] | p[2 * pixels + i];
    int least = is_jpeg ? 128 : mask->channels > 3 && brightest == 0 ? 0 : 1; /* JPEG adds noise. */
    for (size_t i = 0; i < pixels; i++) {
        bool is_marked = p[i] >= least && (mask->channels == 3 || p[3 * pixels + i] >= 128);
        p[i] = is_marked != is_inverted ? UINT8_MAX : 0;
    }
    mask->channels = 1;
}

/* A pixel counts only if all that it covers does. */
static bool add_mask(const struct recipe *r, const struct source *source, struct photo *photo,
                     struct error *err)
{
    struct photo mask = {0}, resized = {0};
    struct image_header header;
    bool ok = decode_unchanged(source, r->shot->mask, &r->mask_digest, (struct size){0}, &mask,
                               &header, err);
    if (ok)
        flatten_mask(&mask, header.is_jpeg, r->shot->mask_is_inverted);
    ok = ok && photo_resize(&resized, &mask, photo->width, photo->height, err) &&
         photo_add_mask(photo, err);
    uint8_t *plane = photo_row(photo, photo->channels, 0);
    for (size_t i = 0; ok && i < photo_bytes(&resized); i++)
        plane[i] = resized.planes[i] == UINT8_MAX ? UINT8_MAX : 0;
    photo_free(&mask);
    photo_free(&resized);
    return ok;
}

bool recipe_follow(const struct recipe *r, const struct source *source, struct photo *out,
                   struct error *err)
{
    const struct undistortion *u = &r->undistortion;
    struct photo photo = {0};
    bool ok = decode_unchanged(source, r->shot->file, &r->digest,
                               (struct size){u->from.width, u->from.height}, &photo, NULL, err) &&
              (!r->shot->mask || add_mask(r, source, &photo, err));
    if (ok && !u->lens) {
        *out = photo;
        return true;
    }
    ok = ok && undistort(out, &photo, u, r->is_masked, err);
    photo_free(&photo);
    return ok;
}
