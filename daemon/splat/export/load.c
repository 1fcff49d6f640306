/* Finds the model that a path means. */
#include <dirent.h>
#include <libgen.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/paths.h"
#include "splat/export/codec.h"

static bool find_last_iteration(char file[PATH_MAX], const char *folder)
{
    static const char prefix[] = "iteration_";
    char path[PATH_MAX];
    struct error ignored;
    DIR *list = path_format(path, &ignored, "%s/point_cloud", folder) ? opendir(path) : NULL;
    if (!list)
        return false;
    long long last = -1;
    for (const struct dirent *entry; (entry = readdir(list));) {
        if (strncmp(entry->d_name, prefix, strlen(prefix)) != 0)
            continue;
        long long iteration = strtoll(entry->d_name + strlen(prefix), NULL, 10);
        if (iteration > last &&
            path_format(path, &ignored, "%s/point_cloud/%s/point_cloud.ply", folder,
                        entry->d_name) &&
            access(path, F_OK) == 0) {
            last = iteration;
            memcpy(file, path, PATH_MAX);
        }
    }
    closedir(list);
    return last >= 0;
}

bool cloud_find_file(char file[PATH_MAX], const char *path, struct error *err)
{
    static const char *const names[] = {"model.ply", "point_cloud.ply", "meta.json"};
    struct stat info;
    if (stat(path, &info) != 0 || !S_ISDIR(info.st_mode))
        return path_format(file, err, "%s", path);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (path_format(file, err, "%s/%s", path, names[i]) && access(file, F_OK) == 0)
            return true;
    return find_last_iteration(file, path) ||
           error_set(err, ERR_INPUT,
                     "the folder %s has no model.ply, point_cloud/iteration_N or meta.json", path);
}

static bool load_unpacked(const struct intake *in, const char *meta_path,
                          struct cloud_reading *reading, struct error *err)
{
    char folder[PATH_MAX];
    reading->format = FORMAT_SOG;
    bool ok =
        path_format(folder, err, "%s", meta_path) && sog_load_unpacked(in, dirname(folder), err);
    return intake_finish(in, ok, reading, err);
}

bool cloud_load(struct cloud *cloud, const char *path, struct cloud_reading *reading,
                struct error *err)
{
    *cloud = (struct cloud){0};
    char file[PATH_MAX];
    struct intake in = {.memory_bytes = reading->memory_bytes, .cloud = cloud};
    if (!cloud_find_file(file, path, err))
        return false;
    if (!intake_open(&in, file, err))
        return error_prefix(err, "%s", file);
    const char *extension = strrchr(file, '.');
    bool ok = extension && strcasecmp(extension, ".json") == 0
                  ? load_unpacked(&in, file, reading, err)
                  : cloud_read(cloud, in.stream, in.bytes, reading, err);
    fclose(in.stream);
    return ok || error_prefix(err, "%s", file);
}
