#include "splat/selftest/rig.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/transfer.h"

#define PADDING_VALUE 1e4f

struct allocation {
    struct allocation *next;
    max_align_t data[];
};

void rig_open(struct rig *rig, const struct selftest_subject *subject)
{
    *rig = (struct rig){.subject = *subject,
                        .kernels = subject->kernels,
                        .random = random_at(subject->seed, 0, 0),
                        .verdict.message = "every value is exact"};
    rig->stopped = !scope_open(subject->engine, &rig->scope, &rig->error) ||
                   !scope_add_variable(rig->scope, &rig->everything, &rig->error) ||
                   !account_open(subject->device, &rig->account, &rig->error) ||
                   !rig->kernels->workspace_open(rig->account, &rig->workspace, &rig->error);
    if (!rig->stopped && subject->sync)
        scope_set_sync(rig->scope);
}

void rig_close(struct rig *rig)
{
    rig_wait(rig);
    scope_close(rig->scope);
    rig->kernels->workspace_close(rig->workspace,
                                  device_stream(rig->subject.device, STREAM_COMPUTE));
    account_close(rig->account);
    while (rig->allocations) {
        struct allocation *next = rig->allocations->next;
        free(rig->allocations);
        rig->allocations = next;
    }
    if (rig->stopped) {
        rig->verdict.worst = INFINITY;
        snprintf(rig->verdict.message, sizeof rig->verdict.message, "%s%s", rig->context,
                 rig->error.text);
    }
    rig->verdict.passed = rig->verdict.worst <= 1;
}

void rig_need_memory(struct rig *rig, bool found)
{
    if (found || rig->stopped)
        return;
    error_format(&rig->error, ERR_MEMORY, "no host memory for the self-test");
    rig->stopped = true;
}

void *rig_host(struct rig *rig, size_t count, size_t item_bytes)
{
    struct allocation *a = rig->stopped ? NULL : calloc(1, sizeof *a + count * item_bytes);
    rig_need_memory(rig, a != NULL);
    if (!a)
        return NULL;
    a->next = rig->allocations;
    rig->allocations = a;
    return a->data;
}

struct exact_image rig_exact_image(struct rig *rig, int width, int height)
{
    struct exact_image image = {NULL, width, height};
    image.values = rig_host(rig, exact_values(image), sizeof *image.values);
    return image;
}

void rig_push(struct rig *rig, const char *name, kernel *run, const void *args, size_t bytes)
{
    struct op op = {.name = name,
                    .device = rig->subject.device,
                    .stream = STREAM_COMPUTE,
                    .run = run,
                    .arguments = args,
                    .argument_bytes = bytes,
                    .writes = {rig->everything}};
    rig->stopped = rig->stopped || !scope_push(rig->scope, &op, &rig->error);
}

void rig_wait(struct rig *rig)
{
    rig->stopped = rig->stopped || !scope_wait(rig->scope, &rig->error);
}

static void push_transfer(struct rig *rig, const char *name, kernel *run, struct transfer transfer)
{
    rig_push(rig, name, run, &transfer, sizeof transfer);
}

void rig_upload(struct rig *rig, struct mirror mirror)
{
    push_transfer(rig, "upload", transfer_upload,
                  (struct transfer){mirror.device, mirror.host, mirror.bytes});
    rig_wait(rig);
}

void rig_download(struct rig *rig, struct mirror mirror)
{
    push_transfer(rig, "download", transfer_download,
                  (struct transfer){mirror.host, mirror.device, mirror.bytes});
    rig_wait(rig);
}

static void *allocate_block(struct rig *rig, size_t bytes)
{
    struct block *block = NULL;
    struct stream *stream = device_stream(rig->subject.device, STREAM_COMPUTE);
    rig->stopped =
        rig->stopped || !block_alloc(rig->account, stream, MAX(bytes, 1), &block, &rig->error);
    return block_data(block);
}

void *rig_device(struct rig *rig, size_t bytes)
{
    void *device = allocate_block(rig, bytes);
    push_transfer(rig, "zero", transfer_zero, (struct transfer){.to = device, .bytes = bytes});
    return device;
}

struct mirror rig_mirror(struct rig *rig, size_t bytes)
{
    struct mirror mirror = {rig_host(rig, bytes, 1), NULL, bytes};
    mirror.device = allocate_block(rig, bytes);
    if (!mirror.host)
        return mirror;
    memset(mirror.host, 0xff, bytes);
    rig_upload(rig, mirror);
    memset(mirror.host, 0, bytes);
    return mirror;
}

/* Keeps the label if this is the worst so far, and returns where the message goes on. */
static char *note_error(struct rig *rig, struct label label, double share)
{
    if (rig->stopped || share <= rig->verdict.worst)
        return NULL;
    char text[160];
    snprintf(text, sizeof text, label.format, label.first, label.second, label.third);
    rig->verdict.worst = share;
    return rig->verdict.message +
           snprintf(rig->verdict.message, sizeof rig->verdict.message, "%s%s", rig->context, text);
}

void rig_digest(struct rig *rig, double got)
{
    uint64_t bits;
    memcpy(&bits, &got, sizeof bits);
    rig->verdict.digest = random_next(&(struct random){rig->verdict.digest ^ bits});
}

void rig_compare(struct rig *rig, struct label label, double got, double want, double tolerance)
{
    rig_digest(rig, got);
    if (got == want || (isnan(got) && isnan(want)))
        return;
    double share = fabs(got - want) / tolerance;
    char *rest = note_error(rig, label, share >= 0 ? share : INFINITY);
    if (rest)
        snprintf(rest, sizeof rig->verdict.message - (size_t)(rest - rig->verdict.message),
                 " is %.8g for %.8g, with %.2g allowed", got, want, tolerance);
}

void rig_compare_allowing(struct rig *rig, struct label label, double got, double want,
                          struct allowance allowed)
{
    double nearest = fmin(fmax(got, want - allowed.choice), want + allowed.choice);
    rig_compare(rig, label, got, nearest, allowed.tolerance);
}

void rig_require(struct rig *rig, struct label complaint, bool condition)
{
    if (!condition)
        note_error(rig, complaint, INFINITY);
}

static float *pixel_of(struct mirror mirror, struct exact_image shape, size_t index)
{
    int row = (int)(index / (size_t)shape.width);
    struct image image = {mirror.host, shape.width, shape.height, 0};
    return image_row(image, row / shape.height, row % shape.height) + index % (size_t)shape.width;
}

void rig_upload_image(struct rig *rig, struct mirror mirror, struct exact_image image)
{
    for (size_t i = 0; i < mirror.bytes / sizeof(float); i++)
        ((float *)mirror.host)[i] = PADDING_VALUE;
    for (size_t i = 0; i < exact_values(image); i++)
        image.values[i] = *pixel_of(mirror, image, i) = (float)image.values[i];
    rig_upload(rig, mirror);
}

void rig_compare_pixel(struct rig *rig, const char *format, struct mirror got,
                       struct exact_image want, size_t index, struct allowance allowed)
{
    size_t width = (size_t)want.width, height = (size_t)want.height;
    rig_compare_allowing(
        rig, LABEL(format, index % width, index / width % height, index / width / height),
        *pixel_of(got, want, index), want.values[index], allowed);
}
