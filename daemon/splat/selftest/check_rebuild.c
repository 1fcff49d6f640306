/* Judges `gather`, `edit` and `clamp`, which must be exact. */
#include <stdio.h>

#include "splat/selftest/trial.h"

/* Uploads random values, with zeros past the count. */
static struct mirror random_array(struct rig *rig, size_t count, size_t fields)
{
    struct mirror array = rig_mirror(rig, array_bytes(count, fields));
    for (size_t i = 0; !rig->stopped && i < count * fields; i++)
        ((float *)array.host)[field_index(fields, i % fields, i / fields)] =
            (float)random_between(&rig->random, -2, 2);
    rig_upload(rig, array);
    return array;
}

/* The host's side holds what is wanted. */
static void judge_array(struct rig *rig, struct mirror array, size_t fields)
{
    struct mirror got = {rig_host(rig, array.bytes, 1), array.device, array.bytes};
    rig_download(rig, got);
    for (size_t i = 0; !rig->stopped && i < array.bytes / sizeof(float); i++) {
        size_t at = field_index(fields, i % fields, i / fields);
        rig_compare(rig, LABEL("field %zu of Gaussian %zu", i % fields, i / fields),
                    ((const float *)got.host)[at], ((const float *)array.host)[at], 0);
    }
}

static void judge_gather(struct rig *rig, size_t from_count, size_t count, size_t fields,
                         bool zero_fresh)
{
    snprintf(rig->context, sizeof rig->context, "%zu from %zu, %zu fields: ", count, from_count,
             fields);
    struct mirror from = random_array(rig, from_count, fields);
    struct mirror to = rig_mirror(rig, array_bytes(count, fields));
    struct mirror sources = rig_mirror(rig, count * sizeof(uint32_t));
    for (size_t i = 0; !rig->stopped && i < count; i++) {
        uint32_t source = random_below(&rig->random, (uint32_t)from_count);
        bool fresh = random_below(&rig->random, 3) == 0;
        ((uint32_t *)sources.host)[i] = source | (fresh ? SOURCE_FRESH : 0);
        for (size_t f = 0; f < fields && !(fresh && zero_fresh); f++)
            ((float *)to.host)[field_index(fields, f, i)] =
                ((const float *)from.host)[field_index(fields, f, source)];
    }
    rig_upload(rig, sources);
    struct gather_args args = {to.device, from.device, sources.device,
                               count,     (int)fields, zero_fresh};
    RIG_RUN(rig, gather, &args);
    judge_array(rig, to, fields);
}

void check_gather(struct rig *rig, const struct recipe *recipe)
{
    const size_t counts[] = {0, 1, BLOCK_GAUSSIANS, BLOCK_GAUSSIANS + 1, 2 * recipe->count};
    const size_t fields[] = {1, GEOMETRY_FIELDS, MAX_COLOUR_FIELDS};
    for (size_t i = 0; i < 2 * COUNT_OF(counts); i++)
        judge_gather(rig, recipe->count, counts[i / 2], fields[i % COUNT_OF(fields)], i % 2);
}

static void judge_edit(struct rig *rig, size_t count, size_t edit_count)
{
    snprintf(rig->context, sizeof rig->context, "%zu edits of %zu: ", edit_count, count);
    struct mirror geometry = random_array(rig, count, GEOMETRY_FIELDS);
    struct mirror edits = rig_mirror(rig, edit_count * sizeof(struct geometry_edit));
    for (size_t i = 0; !rig->stopped && i < edit_count; i++) {
        struct geometry_edit *edit = (struct geometry_edit *)edits.host + i;
        edit->gaussian = (uint32_t)(count - 1 - i * count / edit_count);
        for (size_t f = 0; f < GEOMETRY_FIELDS; f++)
            ((float *)geometry.host)[field_index(GEOMETRY_FIELDS, f, edit->gaussian)] =
                edit->geometry[f] = (float)random_between(&rig->random, 3, 4);
    }
    rig_upload(rig, edits);
    struct edit_args args = {geometry.device, edits.device, edit_count};
    RIG_RUN(rig, edit, &args);
    judge_array(rig, geometry, GEOMETRY_FIELDS);
}

static void judge_clamp(struct rig *rig, size_t count, size_t field, float low, float high)
{
    snprintf(rig->context, sizeof rig->context, "%zu clamped to [%g, %g]: ", count, low, high);
    struct mirror array = random_array(rig, count, GEOMETRY_FIELDS);
    for (size_t i = 0; !rig->stopped && i < count; i++) {
        float *value = (float *)array.host + field_index(GEOMETRY_FIELDS, field, i);
        *value = fminf(fmaxf(*value, low), high);
    }
    struct clamp_args args = {array.device, count, GEOMETRY_FIELDS, (int)field, low, high};
    RIG_RUN(rig, clamp, &args);
    judge_array(rig, array, GEOMETRY_FIELDS);
}

void check_edit_and_clamp(struct rig *rig, const struct recipe *recipe)
{
    const size_t counts[] = {0, 1, recipe->count / 2, recipe->count};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        judge_edit(rig, recipe->count, counts[i]);
        judge_clamp(rig, counts[i], FIELD_OPACITY_LOGIT, -INFINITY, -0.5f);
        judge_clamp(rig, counts[i], i, 0.25f, 1);
    }
}
