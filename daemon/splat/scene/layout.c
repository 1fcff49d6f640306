#include "splat/scene/layout.h"

#include <stdlib.h>
#include <string.h>

#include "splat/scene/colmap.h"
#include "splat/scene/names.h"
#include "splat/scene/transforms.h"

/* So that naming a home folder by mistake is answered quickly. */
enum { MAX_DEPTH = 6, MAX_FOLDERS = 2000 };

struct search {
    struct source *source;
    int folders_left;
    char incomplete[PATH_MAX]; /* The first model that lacks a file. */
    bool has_incomplete;
    char rivals[2][PATH_MAX]; /* Two scenes of equal claim. */
};

bool name_list_add(struct name_list *list, const char *name, struct error *err)
{
    char **names = array_with_room(list->names, list->count, &list->capacity, sizeof *names);
    if (names)
        list->names = names;
    if (!names || !(names[list->count] = strdup(name)))
        return error_set(err, ERR_MEMORY, "no memory to list the photographs");
    list->count++;
    return true;
}

void name_list_free(struct name_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->names[i]);
    free(list->names);
    *list = (struct name_list){0};
}

static bool is_number(const char *name) { return *name && !name[strspn(name, "0123456789")]; }

static bool subfolder(char out[PATH_MAX], const char *folder, const struct listed_name *entry)
{
    return entry->is_folder && !name_is_litter(entry->name) &&
           name_format(out, "%s%s/", folder, entry->name);
}

static bool find_poses(struct search *s, const char *folder, int depth, struct layout *out);

static bool find_under(struct search *s, const char *folder, const char *name, int depth,
                       struct layout *out)
{
    char inner[PATH_MAX];
    return source_find(s->source, inner, "%s%s/", folder, name) &&
           find_poses(s, inner, depth + 1, out);
}

/* COLMAP numbers the parts that it could not join: sparse/N, and after undistorting dense/N. */
static bool find_largest_part(struct search *s, const char *folder, int depth, struct layout *out)
{
    const struct listing *listing = source_list(s->source, folder);
    size_t count = 0, most = 0;
    for (const struct listed_name *e = listing->entries; e && e < listing->entries + listing->count;
         e++) {
        struct layout part;
        char inner[PATH_MAX];
        if (!is_number(e->name) || !subfolder(inner, folder, e) ||
            !find_poses(s, inner, depth + 1, &part) || part.kind != LAYOUT_COLMAP ||
            (strcmp(part.name, inner) != 0 && !strcasestr(folder, "dense")))
            continue;
        if (++count == 2) /* Counting reads a model, so a lone one is spared. */
            most = colmap_count_images(s->source, out->name);
        size_t images = count > 1 ? colmap_count_images(s->source, part.name) : 0;
        if (count == 1 || images > most)
            *out = part;
        most = MAX(most, images);
        out->model_count = count;
    }
    return count > 0;
}

static bool find_in_only_subfolder(struct search *s, const char *folder, int depth,
                                   struct layout *out)
{
    const struct listing *listing = source_list(s->source, folder);
    char first[PATH_MAX] = "", inner[PATH_MAX];
    for (size_t i = 0; i < listing->count; i++) {
        if (!subfolder(inner, folder, &listing->entries[i]) ||
            !find_poses(s, inner, depth + 1, out))
            continue;
        if (first[0]) {
            name_format(s->rivals[0], "%s", first);
            name_format(s->rivals[1], "%s", inner);
            break;
        }
        name_format(first, "%s", inner);
    }
    return first[0];
}

/* Leaves *out as it is unless it finds some. */
static bool find_poses(struct search *s, const char *folder, int depth, struct layout *out)
{
    if (depth > MAX_DEPTH || s->folders_left-- <= 0)
        return false;
    struct layout here = {.kind = LAYOUT_TRANSFORMS};
    if (find_under(s, folder, "sparse", depth, out))
        return true;
    if (!transforms_find(s->source, folder, here.name)) {
        if (find_under(s, folder, "dense", depth, out) ||
            find_under(s, folder, "colmap", depth, out) || find_largest_part(s, folder, depth, out))
            return true;
        enum colmap_presence presence = colmap_look(s->source, folder);
        if (presence == COLMAP_INCOMPLETE && !s->has_incomplete)
            s->has_incomplete = name_format(s->incomplete, "%s", folder);
        if (presence != COLMAP_PRESENT)
            return find_in_only_subfolder(s, folder, depth, out);
        here.kind = LAYOUT_COLMAP;
        name_format(here.name, "%s", folder);
    }
    *out = here;
    return true;
}

/* Masks, reduced copies and gtrain's own results lie beside photographs, but are none. */
static bool holds_other_pictures(struct source *source, const char *folder, const char *name)
{
    char found[PATH_MAX];
    return strncasecmp(name, "mask", 4) == 0 ||
           (strncasecmp(name, "images_", 7) == 0 && is_number(name + 7)) ||
           source_find(source, found, "%smodel.ply", folder);
}

/* The files in a folder; if they are too few for a scene, those in its subfolders too. */
static bool collect(struct search *s, const char *folder, int depth, bool (*wanted)(const char *),
                    struct name_list *list, struct error *err)
{
    static const char *const usual[] = {"images", "input"};
    char name[PATH_MAX];
    size_t before = list->count;
    if (depth > MAX_DEPTH || s->folders_left-- <= 0)
        return true;
    for (size_t i = 0; i < COUNT_OF(usual) && list->count == before; i++)
        if (source_find(s->source, name, "%s%s/", folder, usual[i]) &&
            !collect(s, name, depth + 1, wanted, list, err))
            return false;
    if (list->count > before)
        return true;
    const struct listing *listing = source_list(s->source, folder);
    for (size_t i = 0; i < listing->count; i++) {
        const struct listed_name *e = &listing->entries[i];
        if (!e->is_folder && !name_is_litter(e->name) && wanted(e->name) &&
            name_format(name, "%s%s", folder, e->name) && !name_list_add(list, name, err))
            return false;
    }
    bool has_enough = list->count - before >= LEAST_PHOTOS;
    for (size_t i = 0; i < listing->count && !has_enough; i++)
        if (subfolder(name, folder, &listing->entries[i]) &&
            !holds_other_pictures(s->source, name, listing->entries[i].name) &&
            !collect(s, name, depth + 1, wanted, list, err))
            return false;
    return true;
}

/* As people count: 2.jpg comes before 10.jpg, so that neighbours in time stay neighbours. */
static int compare_naturally(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

static bool find_unposed(struct search *s, const char *images, struct layout *layout,
                         struct name_list *photos, struct error *err)
{
    const char *input = source_host(s->source)->input;
    char folder[PATH_MAX] = "";
    if (images && !source_find(s->source, folder, "%s/", images))
        return error_set(err, ERR_INPUT, "--images: there is no folder %s in %s", images, input);
    s->folders_left = MAX_FOLDERS;
    if (!collect(s, folder, 0, name_is_photo, photos, err))
        return false;
    *layout = (struct layout){.kind = LAYOUT_PHOTOS};
    if (photos->count >= LEAST_PHOTOS) {
        qsort(photos->names, photos->count, sizeof *photos->names, compare_naturally);
        return true;
    }
    struct name_list videos = {0};
    s->folders_left = MAX_FOLDERS;
    bool ok = collect(s, folder, 0, name_is_video, &videos, err);
    if (ok && videos.count == 0)
        ok = error_set(err, ERR_INPUT,
                       "no COLMAP model in %s, and no transforms.json, video or %d photographs "
                       "(JPEG, PNG, WebP or HEIC); name the folder that holds images/ and "
                       "sparse/, or one of those",
                       input, LEAST_PHOTOS);
    if (ok && videos.count > 1)
        ok = error_set(err, ERR_INPUT, "%s holds %zu videos, such as %s and %s; name one of them",
                       input, videos.count, videos.names[0], videos.names[1]);
    layout->kind = LAYOUT_VIDEO;
    ok = ok && name_format(layout->name, "%s", videos.names[0]);
    name_list_free(&videos);
    return ok;
}

bool layout_find(struct source *source, const char *images, struct layout *layout,
                 struct name_list *photos, struct error *err)
{
    struct search s = {.source = source, .folders_left = MAX_FOLDERS};
    bool is_posed = find_poses(&s, "", 0, layout);
    if (s.rivals[0][0])
        return error_set(err, ERR_INPUT, "%s holds several scenes, such as %s and %s; name one",
                         source_host(source)->input, s.rivals[0], s.rivals[1]);
    if (!is_posed && s.has_incomplete) { /* Reading it will say what it lacks. */
        *layout = (struct layout){.kind = LAYOUT_COLMAP};
        is_posed = name_format(layout->name, "%s", s.incomplete);
    }
    bool ok = is_posed || find_unposed(&s, images, layout, photos, err);
    return source_was_listed(source, err) && ok;
}
