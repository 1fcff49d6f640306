/* The JSON from which manuals.py writes man pages and completions. */
#pragma once

#include <stdio.h>
#include <stdlib.h>

#include "proto/json.h"

/* `value` and `preset` may be NULL. */
static inline cJSON *describe_flag(cJSON *list, const char *name, const char *value,
                                   const char *preset, const char *help)
{
    cJSON *flag = cJSON_CreateObject();
    cJSON_AddStringToObject(flag, "name", name);
    cJSON_AddStringToObject(flag, "value", value ? value : "");
    cJSON_AddStringToObject(flag, "default", preset && value && value[0] ? preset : "");
    cJSON_AddStringToObject(flag, "help", help);
    cJSON_AddItemToArray(list, flag);
    return flag;
}

/* Returns the program's exit status. */
static inline int description_print(cJSON *description)
{
    char *text = cJSON_Print(description);
    int status = text && puts(text) >= 0 ? EXIT_SUCCESS : EXIT_FAILURE;
    cJSON_free(text);
    cJSON_Delete(description);
    return status;
}
