#include "splat/scene/input.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "splat/scene/colmap.h"
#include "splat/scene/names.h"
#include "splat/scene/photo_files.h"
#include "splat/scene/posing/posing.h"
#include "splat/scene/transforms.h"
#include "splat/scene/unpack.h"

static bool move_to(struct input *in, const struct job_host *host, const char *path,
                    enum source_owner owner, const char *images, struct error *err)
{
    source_close(in->source);
    in->source = NULL;
    name_list_free(&in->unposed);
    return source_open(host, path, owner, &in->source, err) &&
           layout_find(in->source, images, &in->layout, &in->unposed, err);
}

static bool open_archive(struct input *in, const struct job_host *host,
                         const struct source_file *file, const struct stat *info,
                         enum input_effort effort, struct error *err)
{
    /* An edit in a plain tar moves nothing, so the sampled content needs the time beside it. */
    struct digest key = {{0}};
    digest_add(&key, &info->st_mtim, sizeof info->st_mtim);
    bool skim = effort == INPUT_SKIM;
    return digest_add_file(&key, file, err) &&
           product_open(&in->unpacked, host, skim ? "skimmed1" : JOB_CACHE_SPARE "unpacked1", &key,
                        err) &&
           (in->unpacked.is_complete || unpack(file, host, skim, &in->unpacked, err));
}

/* An upload may have lost its name. MP4 and QuickTime start with a box, Matroska with this id. */
static bool starts_as_video(const struct source_file *file)
{
    char start[12];
    struct error ignored;
    return source_read_at(file, 0, start, sizeof start, &ignored) &&
           (memcmp(start + 4, "ftyp", 4) == 0 || memcmp(start, "\x1a\x45\xdf\xa3", 4) == 0);
}

/* The source is the file's folder, so that what the file names is found beside it. */
static bool open_file(struct input *in, const struct job_host *host, const struct stat *info,
                      const char *images, enum input_effort effort, struct error *err)
{
    char folder[PATH_MAX];
    const char *name = name_base(host->input);
    name_format(folder, "%.*s", (int)(name - host->input), host->input);
    name_format(in->layout.name, "%s", name);
    struct source_file file;
    if (!source_open(host, folder[0] ? folder : ".", SOURCE_USERS, &in->source, err) ||
        !source_open_file(in->source, name, &file, err))
        return error_prefix(err, "%s", host->input);
    in->is_archive = unpack_recognises(&file);
    bool is_video = !name_is_photo(name) && (name_is_video(name) || starts_as_video(&file));
    bool ok = !in->is_archive || effort == INPUT_GLANCE ||
              open_archive(in, host, &file, info, effort, err);
    fclose(file.stream);
    if (!ok)
        return error_prefix(err, "%s", host->input);

    if (in->is_archive)
        return effort == INPUT_GLANCE ||
               move_to(in, host, in->unpacked.files, SOURCE_OURS, images, err);
    in->layout.kind = is_video ? LAYOUT_VIDEO : LAYOUT_TRANSFORMS;
    if (is_video || name_has_extension(name, ".json"))
        return true;
    in->layout = (struct layout){.kind = LAYOUT_COLMAP};
    if (name_has_extension(name, ".bin .txt") && colmap_look(in->source, "") == COLMAP_PRESENT)
        return true;
    return error_set(err, ERR_INPUT, "%s is %s", host->input,
                     info->st_size == 0 ? "empty"
                     : name_is_photo(name)
                         ? "one photograph; name the folder that holds them all"
                         : "not a folder, a .zip or .tar archive, a transforms.json or a video");
}

bool input_open(struct input *in, const struct job_host *host,
                const struct scene_settings *settings, enum input_effort effort, struct error *err)
{
    int fd;
    struct stat info = {0};
    if (!job_open_input(host, host->input, &fd, err))
        return error_prefix(err, "cannot open the scene %s", host->input);
    fstat(fd, &info);
    close(fd);
    if (!(S_ISDIR(info.st_mode)
              ? move_to(in, host, host->input, SOURCE_USERS, settings->images, err)
              : open_file(in, host, &info, settings->images, effort, err)))
        return false;
    if (in->is_archive && effort == INPUT_GLANCE)
        return true;
    bool needs_posing = in->layout.kind == LAYOUT_PHOTOS || in->layout.kind == LAYOUT_VIDEO;
    in->has_poses = !needs_posing || effort == INPUT_PREPARE;
    if (!needs_posing || effort != INPUT_PREPARE)
        return true;
    double started_at = clock_seconds();
    bool ok = in->layout.kind == LAYOUT_VIDEO
                  ? pose_video(in->source, in->layout.name, &in->posed, err)
                  : pose_photos(in->source, &in->unposed, &in->posed, err);
    in->posing_seconds = clock_seconds() - started_at;
    return ok && move_to(in, host, in->posed.files, SOURCE_OURS, NULL, err);
}

void input_close(struct input *in)
{
    source_close(in->source);
    name_list_free(&in->unposed);
    product_close(&in->posed);
    product_close(&in->unpacked);
    in->source = NULL;
}

bool input_read(struct input *in, const struct scene_settings *settings, struct capture *capture,
                struct error *err)
{
    struct scene_settings own = *settings;
    if (in->posed.is_open) /* That folder has been copied to images/. */
        own.images = NULL;
    const char *name = in->layout.name;
    return (in->layout.kind == LAYOUT_TRANSFORMS
                ? transforms_read(in->source, name, capture, err)
                : colmap_read_poses(in->source, name, capture, err) &&
                      colmap_read_points(in->source, name, capture, err)) &&
           photo_files_find(in->source, &in->layout, &own, capture, err);
}
