/* The command line, parsed and checked before anything is started or written. */
#pragma once

#include <cjson/cJSON.h>

#include "base/error.h"
#include "client/ctl/commands.h"

/* The strings point into argv. */
struct arguments {
    const struct command *command; /* NULL only with --help or --version. */
    const char **operands;
    size_t operand_count;
    int64_t id; /* The first operand that is an ID. */
    int priority;
    const char *given[FLAG_COUNT]; /* NULL if absent; "" for a flag that takes no value. */
    cJSON *options;                /* Only the job's options that were given, as typed. */
};

/* Close `args` after a failure too. By then `command` is set, if the line names one. */
MUST_CHECK bool arguments_parse(struct arguments *args, int argc, char *const *argv,
                                struct error *err);
void arguments_close(struct arguments *args);

/* An operand that the parser has passed as an ID. */
int64_t arguments_id(const struct arguments *args, size_t index);

bool arguments_name_splat_job(const struct arguments *args);

/* Reads decimal digits and returns what follows them; NULL if there are none, or over 15. */
const char *arguments_read_count(const char *text, int64_t *count);
