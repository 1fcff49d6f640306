#include "splat/scene/photo_files.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "splat/scene/names.h"
#include "splat/scene/text_file.h"

enum { TRIED_SHOTS = 16, MAX_LEVELS_UP = 3, MAX_COUNTED_DEPTH = 3 };

#define USUALLY_POSED 0.8 /* Of a folder's photographs. */

static const char *const reduced_folders[] = {"images_2", "images_4", "images_8"};

/* Blender leaves out the extension, and converting or resizing photographs changes it. */
static bool find_any_format(struct source *source, const char *folder, const char *name,
                            char found[PATH_MAX])
{
    static const char *const extensions[] = {".png", ".jpg", ".jpeg", ".webp"};
    int whole = (int)strlen(name), stem = (int)(name_extension(name) - name);
    bool has_format = name_is_photo(name) || name_has_extension(name, ".tif .tiff .exr .bmp .dng");
    if (source_find(source, found, "%s%s", folder, name))
        return true;
    for (size_t i = 0; i < COUNT_OF(extensions); i++)
        if (source_find(source, found, "%s%.*s%s", folder, has_format ? stem : whole, name,
                        extensions[i]))
            return true;
    return false;
}

static bool is_absolute(const char *name)
{
    return name[0] == '/' || (name[0] && name[1] == ':' && name[2] == '/');
}

/* A path from another machine or working folder is tried without its first folders. A relative
 * one keeps its last folder, which may be all that tells two cameras' photographs apart. */
static bool find_photo(struct source *source, const char *folder, const char *name,
                       char found[PATH_MAX])
{
    char converted[PATH_MAX];
    if (find_any_format(source, name[0] == '/' ? "" : folder, name, found))
        return true;
    for (const char *rest = name; (rest = strchr(rest, '/'));)
        if ((strchr(++rest, '/') || is_absolute(name)) &&
            find_any_format(source, folder, rest, found))
            return true;
    return text_from_ansi(converted, name) && find_any_format(source, folder, converted, found);
}

bool photo_files_find_mask(struct source *source, const char *file, char mask[PATH_MAX])
{
    char above[PATH_MAX], folder[PATH_MAX];
    if (!name_format(above, "%s", file))
        return false;
    name_go_up(above);
    for (int level = 0; level < MAX_LEVELS_UP; level++) {
        const char *name = file + strlen(above);
        bool is_top =
            !above[0] || strcmp(above + strlen(above) - MIN(strlen(above), 3), "../") == 0;
        if (!is_top)
            name_go_up(above);
        /* images_4 goes with masks_4. */
        const char *own = file + strlen(above);
        int suffix =
            !is_top && strncasecmp(own, "images_", 7) == 0 ? (int)strcspn(own, "/") - 6 : 0;
        if ((source_find(source, folder, "%smasks%.*s/", above, suffix, suffix ? own + 6 : "") ||
             source_find(source, folder, "%smasks/", above) ||
             source_find(source, folder, "%smask/", above)) &&
            (source_find(source, mask, "%s%s.png", folder, name) ||
             find_any_format(source, folder, name, mask) ||
             /* Opening it will say why it cannot be read, which must not pass for no masks. */
             (source_list(source, folder)->is_unreadable && name_format(mask, "%s", folder))))
            return true;
        if (is_top)
            break;
    }
    return false;
}

static bool set_name(char **field, const char *name, struct error *err)
{
    free(*field);
    *field = name ? strdup(name) : NULL;
    return *field || !name || error_set(err, ERR_MEMORY, "no memory to list the photographs");
}

static bool find_mask(struct source *source, const char *folder, struct shot *shot,
                      char mask[PATH_MAX])
{
    const char *base = name_base(shot->file);
    if (shot->mask && find_photo(source, folder, shot->mask, mask))
        return true;
    shot->mask_is_inverted =
        source_find(source, mask, "%.*sdynamic_mask_%.*s.png", (int)(base - shot->file), shot->file,
                    (int)(name_extension(base) - base), base);
    return shot->mask_is_inverted || photo_files_find_mask(source, shot->file, mask);
}

static bool holds_shots(struct source *source, const char *folder, const struct capture *capture)
{
    char found[PATH_MAX];
    for (size_t i = 0; i < capture->shot_count; i += DIV_UP(capture->shot_count, TRIED_SHOTS))
        if (find_photo(source, folder, capture->shots[i].name, found))
            return true;
    return false;
}

/* COLMAP does not record where the photographs are. They are sought beside the model and each
 * folder above it: beyond the input too, if that is the model's own folder or its sparse/. */
static bool choose_folder(struct source *source, const char *model, const char *chosen,
                          const struct capture *capture, char out[PATH_MAX], struct error *err)
{
    /* The original trainer's converter keeps undistorted copies in images/. */
    const char *first = strcasestr(model, "distorted/sparse/") ? "input" : "images";
    const char *names[] = {chosen ? chosen : first, "images",           "input", reduced_folders[0],
                           reduced_folders[1],      reduced_folders[2], "."};
    const char *input = source_host(source)->input;
    bool has_fallback = false, is_model = strspn(model, "0123456789/") == strlen(model);
    int levels = !is_model ? 0 : strcasestr(input, "/sparse") ? MAX_LEVELS_UP : 1;
    char base[PATH_MAX], folder[PATH_MAX];
    name_format(base, "%s", model);
    for (; base[0] != '.' || levels-- > 0; name_go_up(base)) {
        for (size_t i = 0; i < (chosen ? 1 : COUNT_OF(names)); i++) {
            if (!name_format(folder, "%s%s/", names[i][0] == '/' ? "" : base, names[i]) ||
                !source_find(source, folder, "%s", name_tidy(folder)))
                continue;
            if (holds_shots(source, folder, capture))
                return name_format(out, "%s", folder);
            if (!has_fallback && i == 0)
                has_fallback = name_format(out, "%s", folder);
        }
    }
    if (!has_fallback && chosen)
        return error_set(err, ERR_INPUT, "--images: there is no folder %s in %s", chosen, input);
    return has_fallback ||
           error_set(err, ERR_INPUT,
                     "no images/ folder in %s; name the folder that holds both the photographs "
                     "and the model, or give the photographs' folder with --images",
                     input);
}

static size_t count_photos(struct source *source, const char *folder, int depth)
{
    const struct listing *listing = source_list(source, folder);
    size_t count = 0;
    for (size_t i = 0; i < listing->count; i++) {
        const struct listed_name *e = &listing->entries[i];
        char inner[PATH_MAX];
        if (name_is_litter(e->name) || strcasestr(e->name, "mask"))
            continue;
        if (!e->is_folder)
            count += name_is_photo(e->name);
        else if (depth > 0 && name_format(inner, "%s%s/", folder, e->name))
            count += count_photos(source, inner, depth - 1);
    }
    return count;
}

static void mention_unposed(struct source *source, const char *folder, const struct layout *layout,
                            const struct capture *capture)
{
    const struct job_host *host = source_host(source);
    size_t posed = capture->shot_count;
    size_t all = count_photos(source, folder, folder[0] ? MAX_COUNTED_DEPTH : 0);
    if (folder[0] == '.')
        job_log(host, LOG_INFO, "the photographs are in %s", folder);
    if (layout->model_count > 1)
        job_log(
            host, LOG_WARNING,
            "COLMAP left %zu separate models; using the largest, %s, which poses %zu photographs",
            layout->model_count, layout->name, posed);
    bool are_few = (double)posed < USUALLY_POSED * (double)all;
    if (posed < all)
        job_log(host, are_few ? LOG_WARNING : LOG_INFO, "%zu of the %zu photographs have poses%s",
                posed, all, are_few ? "; " POSING_ADVICE : "");
}

/* A transforms.json names full-size photographs; reduced copies go by the last part of the name. */
static bool find_frame(struct source *source, const char *folder, const char *chosen,
                       const struct shot *shot, char file[PATH_MAX], struct error *err)
{
    char copies[PATH_MAX];
    bool can_scale = shot->width || (shot->lens.terms[LENS_FX] + shot->lens.terms[LENS_FY] == 0 &&
                                     isnan(shot->lens.terms[LENS_CX]));
    if (chosen && name_format(copies, "%s%s/", chosen[0] == '/' ? "" : folder, chosen) &&
        strncmp(name_tidy(copies) + (chosen[0] == '/' ? 0 : strlen(folder)), shot->name,
                strlen(chosen) + 1) != 0) {
        if (!find_any_format(source, copies, name_base(shot->name), file))
            name_format(file, "%s%s", copies, name_base(shot->name));
        return can_scale || error_set(err, ERR_INPUT,
                                      "--images needs \"w\" and \"h\" in the JSON file, to scale "
                                      "the intrinsics; use --downscale instead");
    }
    if (find_photo(source, folder, shot->name, file))
        return true;
    for (size_t i = 0; can_scale && i < COUNT_OF(reduced_folders); i++)
        if (source_find(source, copies, "%s%s/", folder, reduced_folders[i]) &&
            find_any_format(source, copies, name_base(shot->name), file))
            return true;
    name_format(file, "%s%s", shot->name[0] == '/' ? "" : folder, shot->name);
    return true;
}

bool photo_files_find(struct source *source, const struct layout *layout,
                      const struct scene_settings *settings, struct capture *capture,
                      struct error *err)
{
    char folder[PATH_MAX], file[PATH_MAX], mask[PATH_MAX];
    bool is_colmap = layout->kind == LAYOUT_COLMAP;
    name_format(folder, "%s", layout->name);
    name_go_up(folder);
    if (is_colmap && !choose_folder(source, layout->name, settings->images, capture, folder, err))
        return false;
    if (is_colmap)
        mention_unposed(source, folder, layout, capture);
    size_t masks = 0, named_masks = 0;
    for (struct shot *shot = capture->shots; shot < capture->shots + capture->shot_count; shot++) {
        if (is_colmap && !find_photo(source, folder, shot->name, file))
            name_format(file, "%s%s", shot->name[0] == '/' ? "" : folder, shot->name);
        if (!loading_may_continue(source_host(source), err) ||
            (!is_colmap && !find_frame(source, folder, settings->images, shot, file, err)) ||
            !set_name(&shot->file, file, err))
            return false;
        named_masks += shot->mask && !settings->ignore_masks;
        bool has_mask = !settings->ignore_masks && find_mask(source, folder, shot, mask);
        masks += has_mask;
        if (!set_name(&shot->mask, has_mask ? mask : NULL, err))
            return false;
    }
    if (masks || named_masks)
        job_log(source_host(source), masks < named_masks ? LOG_WARNING : LOG_INFO,
                "%zu of %zu photographs have masks%s", masks, capture->shot_count,
                masks < named_masks           ? "; other masks are named, but missing"
                : masks < capture->shot_count ? "; the others are used whole"
                                              : "");
    return source_was_listed(source, err);
}
