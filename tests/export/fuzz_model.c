/* Every reader of models. What they accept is sometimes arranged and written again too.
 * Checksums would hide a SOG's insides, so an input that starts with '{' is packed first: its
 * parts, cut at each "RIFF", are meta.json and then the images in their usual order. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "splat/export/arrange.h"
#include "splat/export/sog.h"
#include "splat/export/zip.h"
#include "tests/support/fuzz_target.h"

/* Each format, upright or not and cropped or not. Writing is slow, so one input in eight does it.
 */
enum { WRITINGS = CLOUD_FORMATS * 2 * 2, CHOICES = 8 * WRITINGS };

static bool pack_sog(const char *path, const uint8_t *data, size_t bytes, struct error *err)
{
    struct zip_entry entries[1 + SOG_IMAGES];
    size_t count = 0;
    for (; bytes > 0 && count < COUNT_OF(entries); count++) {
        const uint8_t *next = memmem(data + 1, bytes - 1, "RIFF", 4);
        size_t length = next ? (size_t)(next - data) : bytes;
        entries[count] = (struct zip_entry){
            count ? sog_images[count - 1].usual_name : SOG_META_NAME, (uint8_t *)data, length};
        data += length;
        bytes -= length;
    }
    return zip_write(path, entries, count, err);
}

static void write_again(struct cloud *cloud, const char *path, size_t choice)
{
    struct placement placement;
    struct error err;
    if (cloud_arrange(cloud, &(struct upright){.mode = choice / CLOUD_FORMATS % 2},
                      &(struct crop){.mode = choice / CLOUD_FORMATS / 2 % 2}, NULL, &placement,
                      &err) &&
        !cloud_write(cloud, choice % CLOUD_FORMATS, path, &(struct cloud_writing){.threads = 1},
                     &err) &&
        err.code != ERR_INPUT)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    int fd = memfd_create("model", MFD_CLOEXEC);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    struct error err;
    if (bytes && data[0] == '{' ? !pack_sog(path, data, bytes, &err)
                                : write(fd, data, bytes) != (ssize_t)bytes)
        abort();
    size_t choice = 0;
    for (size_t i = 0; i < bytes; i++)
        choice += data[i];
    struct cloud cloud;
    if (cloud_load(&cloud, path, &(struct cloud_reading){.memory_bytes = 1 << 20}, &err) &&
        cloud.count <= 64 && choice % CHOICES < WRITINGS)
        write_again(&cloud, path, choice % CHOICES);
    cloud_free(&cloud);
    close(fd);
    return 0;
}
