#include "dataset.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <unistd.h>
#include <zlib.h>

enum { MOST_PICTURES = 1 << 20, IDX_OF_BYTES = 0x800 };

/* Some copies have a dot before "idx". zlib reads a file that is not compressed as it is. */
static gzFile open_idx(struct gtrain_job *job, const char *prefix, int dimensions,
                       char path[GTRAIN_PATH_SIZE], struct gtrain_failure *err)
{
    int fd = -1;
    for (int spelling = 0; spelling < 4 && fd < 0; spelling++) {
        snprintf(path, GTRAIN_PATH_SIZE, "%s/%s-%s%cidx%d-ubyte%s", job->input, prefix,
                 dimensions == 1 ? "labels" : "images", spelling < 2 ? '.' : '-', dimensions,
                 spelling % 2 ? ".gz" : "");
        fd = job->api->open_input(job, path, err);
        if (fd < 0 && err->code != GTRAIN_FAIL_NOT_FOUND)
            break;
    }
    gzFile file = fd < 0 ? NULL : gzdopen(fd, "rb");
    if (fd >= 0 && !file) {
        close(fd);
        gtrain_fail(err, GTRAIN_FAIL_MEMORY, "no memory to read %s", path);
    }
    return file;
}

/* The header is big-endian: the type and the number of dimensions, then the size of each. */
static bool read_idx(struct gtrain_job *job, const char *prefix, int dimensions, uint8_t **items,
                     size_t *count, struct gtrain_failure *err)
{
    char path[GTRAIN_PATH_SIZE], more;
    gzFile file = open_idx(job, prefix, dimensions, path, err);
    if (!file)
        return false;
    uint32_t header[4] = {0, 0, htonl(SIDE), htonl(SIDE)};
    bool has_header = gzfread(header, sizeof *header * (1 + dimensions), 1, file) == 1;
    size_t item_bytes = dimensions == 1 ? 1 : PIXELS;
    const char *fault = NULL;
    *count = ntohl(header[1]);
    if (!has_header || ntohl(header[0]) != IDX_OF_BYTES + (uint32_t)dimensions ||
        ntohl(header[2]) != SIDE || ntohl(header[3]) != SIDE)
        fault = "is not an IDX file of 28x28 pictures or of their labels";
    else if (*count == 0 || *count > MOST_PICTURES)
        fault = "must hold from 1 to 1,048,576 items";
    else if (!(*items = malloc(*count * item_bytes)))
        fault = "does not fit in memory";
    else if (gzfread(*items, item_bytes, *count, file) != *count || gzread(file, &more, 1) != 0)
        fault = "is cut short or damaged";
    if (gzclose(file) != Z_OK && !fault)
        fault = "is cut short or damaged";
    return !fault || gtrain_fail(err, GTRAIN_FAIL_INPUT, "%s %s", path, fault);
}

bool dataset_open(struct dataset *d, struct gtrain_job *job, const char *prefix,
                  struct gtrain_failure *err)
{
    size_t label_count;
    if (!read_idx(job, prefix, 3, &d->pixels, &d->count, err) ||
        !read_idx(job, prefix, 1, &d->labels, &label_count, err))
        return false;
    if (label_count != d->count)
        return gtrain_fail(err, GTRAIN_FAIL_INPUT, "'%s' has %zu pictures and %zu labels", prefix,
                           d->count, label_count);
    for (size_t i = 0; i < d->count; i++)
        if (d->labels[i] >= CLASSES)
            return gtrain_fail(err, GTRAIN_FAIL_INPUT, "'%s' has the label %d; they end at %d",
                               prefix, d->labels[i], CLASSES - 1);
    d->checksum = crc32_z(crc32_z(0, d->pixels, d->count * PIXELS), d->labels, d->count);
    return true;
}

void dataset_close(struct dataset *d)
{
    free(d->pixels);
    free(d->labels);
}
