/* What a file's name says, and how other systems spell it. */
#pragma once

#include <limits.h>

#include "base/common.h"

const char *name_base(const char *name);      /* After the last slash. */
const char *name_extension(const char *name); /* From the base's last dot, or the empty end. */

/* `extensions` is a list such as ".jpg .png"; letter case does not count. */
bool name_has_extension(const char *name, const char *extensions);

bool name_is_photo(const char *name); /* HEIC too. */
bool name_is_video(const char *name);
bool name_is_litter(const char *base); /* Hidden, or left by a file manager. */

/* In place: backslashes become slashes, and "./" and doubled slashes go. */
char *name_tidy(char *name);

/* Whether a relative name, with no links on its way, stays under the folder where it starts. */
bool name_stays_inside(const char *name);

/* False if the result is too long to be a path. */
bool name_format(char out[PATH_MAX], const char *format, ...) PRINTF_LIKE(2);

/* The folder that holds a file or folder: "a/b/" gives "a/", then "", "../" and "../../". */
void name_go_up(char name[PATH_MAX]);
