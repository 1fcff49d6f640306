#include "splat/scene/posing/posing.h"

#include <string.h>
#include <unistd.h>

#include "base/output.h"
#include "base/paths.h"
#include "splat/scene/image.h"
#include "splat/scene/names.h"
#include "splat/scene/photo.h"
#include "splat/scene/photo_files.h"
#include "splat/scene/picture.h"
#include "splat/scene/posing/child.h"
#include "splat/scene/posing/reconstruct.h"
#include "splat/scene/posing/video.h"

static bool open_product(struct product *product, const struct job_host *host,
                         const struct digest *key, struct error *err)
{
    if (!product_open(product, host, "posed1", key, err))
        return false;
    if (product->is_complete)
        job_log(host, LOG_INFO, "reusing the poses that were found before, in %s", product->files);
    return product->is_complete || reconstruct_check(host, err);
}

bool pose_video(const struct source *source, const char *name, struct product *product,
                struct error *err)
{
    struct reconstruction r = {source_host(source), product, .is_one_camera = true,
                               .is_video = true};
    struct source_file file;
    struct digest key = {{0}};
    if (!source_open_file(source, name, &file, err))
        return error_prefix(err, "%s", name);
    bool ok = digest_add_file(&key, &file, err) && open_product(product, r.host, &key, err);
    if (ok && !product->is_complete)
        ok = (video_extract(&file, r.host, product, &r.images, err) ||
              error_prefix(err, "%s", name)) &&
             reconstruct(&r, err) && product_complete(product, err);
    fclose(file.stream);
    name_list_free(&r.images);
    return ok;
}

static bool copy_file(const struct source *source, const char *name, const char *path,
                      struct error *err)
{
    struct source_file file;
    struct output out;
    char piece[64 << 10];
    if (!source_open_file(source, name, &file, err))
        return false;
    bool ok = file.bytes <= IMAGE_MAX_FILE_BYTES
                  ? output_open(&out, path, err)
                  : error_set(err, ERR_INPUT, "the file is too large for a photograph");
    for (size_t bytes; ok && (bytes = fread(piece, 1, sizeof piece, file.stream));)
        output_write(&out, piece, bytes);
    fclose(file.stream);
    return ok && output_close(&out, err);
}

static bool convert_heic(const struct source *source, const char *name,
                         const struct product *product, const char *path, struct error *err)
{
    char heic[PATH_MAX], jpeg[PATH_MAX], first[PATH_MAX], folder[PATH_MAX];
    struct child child = {.host = source_host(source), .package = "libheif-examples"};
    bool ok =
        product_path(product, "heic", folder, err) &&
        product_path(product, "heic/in.heic", heic, err) &&
        product_path(product, "heic/out.jpg", jpeg, err) &&
        product_path(product, "heic/out-1.jpg", first, err) && /* Of a burst. */
        copy_file(source, name, heic, err) &&
        child_run(&child, (const char *const[]){"heif-convert", "-q", "95", heic, jpeg, NULL},
                  err) &&
        (rename(jpeg, path) == 0 || rename(first, path) == 0 ||
         error_set(err, ERR_INPUT, "heif-convert made no picture of it: %s", child.last_line));
    folder_remove(folder);
    return ok;
}

/* COLMAP passes over a 16-bit picture, so that is rounded to the 8 bits that training uses. */
static bool ready_copy(const char *path, struct image_header *header, struct error *err)
{
    struct source_file file = {.stream = fopen(path, "rbe")};
    if (!file.stream)
        return error_set(err, ERR_IO, "cannot read its copy: %m");
    fseeko(file.stream, 0, SEEK_END);
    file.bytes = (uint64_t)ftello(file.stream);
    struct photo photo = {0};
    bool ok = image_probe(&file, header, err) && image_check_end(&file, err) &&
              (!header->has_16_bits ||
               (image_decode(&file, 0, 0, &photo, err) && picture_write(path, &photo, err)));
    fclose(file.stream);
    photo_free(&photo);
    return ok;
}

/* COLMAP's lists end a name at a blank, so the copies lie in one folder under plain names. */
static bool name_copy(const struct product *product, const char *name, char copy[PATH_MAX],
                      char path[PATH_MAX], struct error *err)
{
    const char *base = name_base(name), *extension = name_extension(base);
    for (int twins = 0;; twins++) {
        char suffix[16] = "";
        if (twins)
            snprintf(suffix, sizeof suffix, "_%d", twins + 1);
        name_format(copy, "images/%.*s%s%s", (int)MIN(extension - base, 200), base, suffix,
                    name_has_extension(base, ".heic .heif") ? ".jpg" : extension);
        for (char *c = copy; *c; c++)
            if ((unsigned char)*c <= ' ' || *c == '#' || *c == '\\')
                *c = '_';
        if (!product_path(product, copy, path, err))
            return false;
        if (access(path, F_OK) != 0)
            return true;
    }
}

/* Without EXIF, COLMAP would give each photograph a lens of its own. */
static bool gather(struct source *source, const char *name, struct reconstruction *r,
                   struct image_header *first, struct error *err)
{
    char copy[PATH_MAX], path[PATH_MAX], mask[PATH_MAX], mask_copy[PATH_MAX];
    struct image_header header;
    if (!loading_may_continue(r->host, err) || !name_copy(r->product, name, copy, path, err))
        return false;
    if (!(name_has_extension(name, ".heic .heif")
              ? convert_heic(source, name, r->product, path, err)
              : copy_file(source, name, path, err)) ||
        !ready_copy(path, &header, err)) {
        unlink(path);
        if (err->code == ERR_INPUT)
            job_log(r->host, LOG_WARNING, "skipping %s: %s", name, err->text);
        return err->code == ERR_INPUT || error_prefix(err, "%s", name);
    }
    if (r->images.count == 0)
        *first = header;
    r->is_one_camera &=
        !header.has_exif && header.width == first->width && header.height == first->height;
    if (photo_files_find_mask(source, name, mask) &&
        !(path_format(mask_copy, err, "masks/%s.png", name_base(copy)) &&
          product_path(r->product, mask_copy, path, err) && copy_file(source, mask, path, err)))
        return error_prefix(err, "%s", mask);
    return name_list_add(&r->images, name_base(copy), err);
}

static bool add_to_key(const struct source *source, const char *name, struct digest *key,
                       struct error *err)
{
    struct source_file file;
    digest_add(key, name_base(name), strlen(name_base(name)));
    if (!source_open_file(source, name, &file, err))
        return err->code == ERR_INPUT || error_prefix(err, "%s", name);
    bool ok = digest_add_file(key, &file, err);
    fclose(file.stream);
    return ok || error_prefix(err, "%s", name);
}

bool pose_photos(struct source *source, const struct name_list *photos, struct product *product,
                 struct error *err)
{
    struct reconstruction r = {source_host(source), product, .is_one_camera = true};
    struct digest key = {{0}};
    char mask[PATH_MAX];
    if (photos->count > POSING_MAX_PHOTOS)
        return error_set(
            err, ERR_INPUT,
            "%zu photographs have no poses, and gtrain poses at most %d; run COLMAP on "
            "them yourself",
            photos->count, POSING_MAX_PHOTOS);
    for (char **name = photos->names; name < photos->names + photos->count; name++)
        if (!loading_may_continue(r.host, err) || !add_to_key(source, *name, &key, err) ||
            (photo_files_find_mask(source, *name, mask) && !add_to_key(source, mask, &key, err)))
            return false;
    if (!open_product(product, r.host, &key, err))
        return false;
    if (product->is_complete)
        return true;
    struct image_header first = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < photos->count; i++) {
        job_show_activity(r.host, "gathering photographs", (double)i / (double)photos->count);
        ok = gather(source, photos->names[i], &r, &first, err);
    }
    if (ok && (r.images.count < LEAST_PHOTOS || 2 * r.images.count < photos->count))
        ok = error_set(err, ERR_INPUT,
                       "only %zu of the %zu photographs can be read; the log says why",
                       r.images.count, photos->count);
    ok = ok && reconstruct(&r, err) && product_complete(product, err);
    name_list_free(&r.images);
    return ok;
}
