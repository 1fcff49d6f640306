/* Finds what a folder holds: poses in some format, or photographs or a video that need them. */
#pragma once

#include "splat/scene/source.h"

enum { LEAST_PHOTOS = 3 }; /* To pose. */

enum layout_kind { LAYOUT_COLMAP, LAYOUT_TRANSFORMS, LAYOUT_PHOTOS, LAYOUT_VIDEO };

struct layout {
    enum layout_kind kind;
    char name[PATH_MAX]; /* The model's folder, the JSON file or the video. */
    size_t model_count;  /* If COLMAP left several, of which this is the largest. */
};

struct name_list {
    char **names;
    size_t count, capacity;
};

/* `images` is the user's choice of folder, or NULL. For LAYOUT_PHOTOS it lists them in name order;
 * the caller frees the list, also after a failure. */
MUST_CHECK bool layout_find(struct source *source, const char *images, struct layout *layout,
                            struct name_list *photos, struct error *err);

MUST_CHECK bool name_list_add(struct name_list *list, const char *name, struct error *err);
void name_list_free(struct name_list *list);
