/* How a shot's files become its view: decode, resize, mask, undistort.
 * Ownership: a recipe borrows its shot. Threads: any. Messages name the file. */
#pragma once

#include "splat/scene/capture.h"
#include "splat/scene/digest.h"
#include "splat/scene/image.h"
#include "splat/scene/undistort.h"

enum scrutiny {
    SCRUTINY_HEADERS,
    SCRUTINY_ENDS,    /* Also that each file is whole. */
    SCRUTINY_CONTENT, /* Also its digest, which decoding needs. */
};

struct recipe {
    const struct shot *shot;
    struct image_header header;
    struct digest digest, mask_digest;
    struct undistortion undistortion; /* From the resized photograph, to the view. */
    bool is_masked;
    bool is_capped; /* Scaled down because it is very large, not because the user asked. */
};

/* A file that is missing or damaged gives ERR_NOT_FOUND or ERR_INPUT. One that does not suit its
 * camera, which skipping would hide, gives ERR_USAGE. */
MUST_CHECK bool recipe_plan(struct recipe *recipe, const struct source *source,
                            const struct shot *shot, const struct scene_settings *settings,
                            enum scrutiny scrutiny, struct error *err);

struct view recipe_view(const struct recipe *recipe);

/* The most memory that following it takes. */
uint64_t recipe_working_bytes(const struct recipe *recipe);

/* ERR_INPUT means that a file is damaged; one that has changed since the plan gives ERR_IO. */
MUST_CHECK bool recipe_follow(const struct recipe *recipe, const struct source *source,
                              struct photo *out, struct error *err);
