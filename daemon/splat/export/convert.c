#include "splat/export/convert.h"

#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/paths.h"
#include "splat/export/codec.h"

/* The output is written inside a new folder beside its place, so that the name is ours alone and
 * the file still gets the user's usual mode. */
struct draft {
    char folder[PATH_MAX], file[PATH_MAX];
};

static bool draft_open(struct draft *draft, const char *output, struct error *err)
{
    struct stat info;
    char copy[PATH_MAX];
    if (stat(output, &info) == 0 && !S_ISREG(info.st_mode))
        return error_set(err, ERR_IO, "cannot write %s: it is not a regular file", output);
    if (!path_format(copy, err, "%s", output) ||
        !path_format(draft->folder, err, "%s/.gtrain-XXXXXX", dirname(copy)))
        return false;
    if (!mkdtemp(draft->folder))
        return error_set(err, ERR_IO, "cannot write %s: %m", output);
    const char *slash = strrchr(output, '/');
    if (path_format(draft->file, err, "%s/%s", draft->folder, slash ? slash + 1 : output))
        return true;
    rmdir(draft->folder);
    return false;
}

static bool draft_publish(const struct draft *draft, const char *output, uint64_t *bytes,
                          struct error *err)
{
    struct stat info;
    int fd = open(draft->file, O_RDONLY | O_CLOEXEC);
    bool ok =
        fd >= 0 && fstat(fd, &info) == 0 && fsync(fd) == 0 && rename(draft->file, output) == 0;
    if (ok)
        *bytes = (uint64_t)info.st_size;
    else
        error_format(err, ERR_IO, "cannot write %s: %m", output);
    if (fd >= 0)
        close(fd);
    return ok;
}

static bool prepare(struct cloud *cloud, const char *input, const struct convert_settings *settings,
                    struct convert_result *result, struct error *err)
{
    struct cloud_reading reading = {0};
    if (!cloud_load(cloud, input, &reading, err))
        return false;
    if (result->output_format == FORMAT_SPLAT)
        cloud_limit_degree(cloud, 0);
    else if (settings->limit_degree)
        cloud_limit_degree(cloud, settings->sh_degree);
    size_t whole = cloud->count;
    if (!cloud_arrange(cloud, &settings->upright, &settings->crop, NULL, &result->placement, err))
        return false;
    result->input_format = reading.format;
    result->dropped = reading.dropped;
    result->cropped = whole - cloud->count;
    result->count = cloud->count;
    result->sh_degree = cloud->sh_degree;
    return true;
}

bool convert(const char *input, const char *output, const struct convert_settings *settings,
             struct convert_result *result, struct error *err)
{
    *result = (struct convert_result){.placement = PLACEMENT_UNCHANGED};
    struct draft draft;
    if (!cloud_format_of_path(output, &result->output_format, err) ||
        !draft_open(&draft, output, err))
        return false;
    struct cloud cloud;
    struct cloud_writing writing = {.cancelled = settings->cancelled};
    bool ok = prepare(&cloud, input, settings, result, err) && writing_may_go_on(&writing, err) &&
              cloud_write(&cloud, result->output_format, draft.file, &writing, err) &&
              writing_may_go_on(&writing, err) &&
              draft_publish(&draft, output, &result->output_bytes, err);
    snprintf(result->warning, sizeof result->warning, "%s", writing.warning);
    cloud_free(&cloud);
    folder_remove(draft.folder);
    return ok;
}
