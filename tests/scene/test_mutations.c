/* Damaged files give a sound scene or a message, never a crash. Best run under a sanitizer. */
#include <string.h>
#include <turbojpeg.h>

#include "tests/scene/fixture.h"

enum { ROUNDS = 150 };

static void mutate(struct bytes *b, struct random *r)
{
    static const char telling[] = "\0\xff\x7f\x80\n\r ,#-.e9";
    for (uint32_t edits = 1 + random_below(r, 3); edits > 0 && b->count > 0; edits--) {
        bool in_header = random_below(r, 2);
        size_t at = random_below(r, in_header ? MIN(b->count, 256) : b->count);
        size_t span = 1 + random_below(r, MIN(b->count - at, 16));
        switch (random_below(r, 8)) {
        case 0:
            b->count = at;
            break;
        case 1:
            b->count -= span;
            memmove(b->data + at, b->data + at + span, b->count - at);
            break;
        case 2:
            memmove(b->data + at + span, b->data + at, b->count - at);
            b->count += span;
            break;
        case 3:
        case 4:
            b->data[at] = telling[random_below(r, sizeof telling - 1)];
            break;
        default:
            b->data[at] ^= 1 << random_below(r, 8);
        }
    }
}

static bool is_sound(const struct scene *scene)
{
    bool sound = scene->view_count > 0;
    for (size_t i = 0; i < scene->view_count; i++) {
        const struct pinhole *c = &scene->views[i].camera;
        const double *row = c->rotation[i % 3];
        sound &= c->fx > 0 && c->fy > 0 && isfinite(c->fx + c->fy + c->cx + c->cy) &&
                 isfinite(c->translation[0] + c->translation[1] + c->translation[2]) &&
                 fabs(row[0] * row[0] + row[1] * row[1] + row[2] * row[2] - 1) <= 1e-9;
    }
    for (size_t i = 0; i < 3 * scene->point_count; i++)
        sound &= isfinite(scene->points[i / 3].position[i % 3]) != 0;
    return sound;
}

static void load_mutations_of(struct test *t, const char *name)
{
    struct bytes original, b;
    int refusals = 0;
    fixture_read(t, name, &original);
    for (int round = 0; round < ROUNDS; round++) {
        b = original;
        mutate(&b, &t->random);
        fixture_write(t, name, b.data, b.count);
        struct loaded l = fixture_load(t, (struct load_settings){.downscale = 1 + round % 3});
        CHECK_THAT(t, l.ok ? is_sound(&l.scene) : l.err.code != ERR_NONE && l.err.text[0],
                   "%s, round %d", name, round);
        refusals += !l.ok;
        scene_free(&l.scene);
    }
    CHECK_THAT(t, refusals > 0, "no damage to %s was noticed", name);
    fixture_write(t, name, original.data, original.count);
}

TEST(damaged_models_are_survived)
{
    static const char *const names[] = {"cameras.txt", "images.txt", "points3D.txt",
                                        "cameras.bin", "images.bin", "points3D.bin"};
    fixture_write_photos(t);
    fixture_write_text_model(t, "");
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strstr(names[i], ".bin"))
            fixture_write_binary_model(t, "");
        load_mutations_of(t, names[i]);
    }
}

TEST(damaged_photographs_are_survived)
{
    fixture_write_one_view_model(t, "a", 24, 18);
    fixture_write_plain_png(t, "images/a", 24, 18);
    load_mutations_of(t, "images/a");
    for (int progressive = 0; progressive < 2; progressive++) {
        struct bytes jpeg;
        fixture_make_jpeg(&jpeg, 24, 18, TJSAMP_420, progressive ? TJFLAG_PROGRESSIVE : 0);
        fixture_write(t, "images/a", jpeg.data, jpeg.count);
        load_mutations_of(t, "images/a");
    }
}
