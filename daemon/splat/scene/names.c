#include "splat/scene/names.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

const char *name_base(const char *name)
{
    const char *slash = strrchr(name, '/');
    return slash ? slash + 1 : name;
}

const char *name_extension(const char *name)
{
    const char *dot = strrchr(name_base(name), '.');
    return dot ? dot : name + strlen(name);
}

bool name_has_extension(const char *name, const char *extensions)
{
    const char *own = name_extension(name);
    for (const char *at = extensions; *at; at += strspn(at, " ")) {
        size_t length = strcspn(at, " ");
        if (strlen(own) == length && strncasecmp(own, at, length) == 0)
            return true;
        at += length;
    }
    return false;
}

bool name_is_photo(const char *name)
{
    return name_has_extension(name, ".jpg .jpeg .png .webp .heic .heif");
}

bool name_is_video(const char *name)
{
    return name_has_extension(name, ".mp4 .mov .m4v .3gp .mkv .webm .avi .mts .m2ts .mpg .mpeg");
}

bool name_is_litter(const char *base)
{
    return base[0] == '.' || strcmp(base, "__MACOSX") == 0 || strcmp(base, "@eaDir") == 0;
}

char *name_tidy(char *name)
{
    for (char *c = name; (c = strchr(c, '\\'));)
        *c = '/';
    char *to = name;
    for (const char *from = name; *from; from++) {
        bool starts_part = to == name || to[-1] == '/';
        if (starts_part && from[0] == '.' && from[1] == '/')
            from++;
        else if (!starts_part || *from != '/' || from == name)
            *to++ = *from;
    }
    *to = '\0';
    return name;
}

bool name_stays_inside(const char *name)
{
    int depth = name[0] == '/' ? -1 : 0;
    for (const char *at = name; *at && depth >= 0; at += strspn(at, "/")) {
        size_t length = strcspn(at, "/");
        if (length == 2 && strncmp(at, "..", 2) == 0)
            depth--;
        else if (length != 1 || *at != '.')
            depth++;
        at += length;
    }
    return depth >= 0;
}

bool name_format(char out[PATH_MAX], const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(out, PATH_MAX, format, arguments);
    va_end(arguments);
    return length >= 0 && length < PATH_MAX;
}

void name_go_up(char name[PATH_MAX])
{
    size_t length = strlen(name), start = length - (length > 0);
    while (start > 0 && name[start - 1] != '/')
        start--;
    if (length > 0 && strcmp(name + start, "../") != 0)
        name[start] = '\0';
    else
        snprintf(name + length, PATH_MAX - length, "../");
}
