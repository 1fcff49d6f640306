/* The command line, parsed and checked before anything is started or written. */
#pragma once

#include <cjson/cJSON.h>

#include "base/error.h"
#include "client/ctl/commands.h"

enum { MAX_PLUGIN_FLAGS = 16 };

/* The strings point into argv. */
struct arguments {
    const struct command *command; /* NULL only with --help or --version. */
    const char **operands;
    size_t operand_count;
    int64_t id; /* The first operand that is an ID. */
    int priority;
    const char *given[FLAG_COUNT];         /* NULL if absent; "" for a flag that takes no value. */
    cJSON *options;                        /* Only the job's options that were given, as typed. */
    const char *plugins[MAX_PLUGIN_FLAGS]; /* Every --plugin. */
    size_t plugin_count;

    bool may_name_plugin; /* The line may read otherwise once the plugins' options are known. */
    cJSON *catalogue;     /* The result of the method `kinds`, or NULL if nobody was asked. */
};

/* Close `args` after a failure too. By then `command` is set, if the line names one. */
MUST_CHECK bool arguments_parse(struct arguments *args, int argc, char *const *argv,
                                struct error *err);

/* After `arguments_parse`, which found the command and the kind. It takes `catalogue`. */
MUST_CHECK bool arguments_parse_again(struct arguments *args, cJSON *catalogue, int argc,
                                      char *const *argv, struct error *err);
void arguments_close(struct arguments *args);

/* An operand that the parser has passed as an ID. */
int64_t arguments_id(const struct arguments *args, size_t index);

bool arguments_name_splat_job(const struct arguments *args);

/* Reads decimal digits and returns what follows them; NULL if there are none, or over 15. */
const char *arguments_read_count(const char *text, int64_t *count);

MUST_CHECK bool arguments_read_size(const char *text, int64_t *width, int64_t *height); /* WxH */
