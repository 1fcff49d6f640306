/* gtrainctl's commands and its own flags. Each row drives parsing, --help and suggestions; the
 * training options come from the splat kind's table. */
#pragma once

#include "base/common.h"

enum exit_code { EXIT_DONE, EXIT_FAILED, EXIT_USAGE, EXIT_NO_DAEMON };

/* A command takes the flags of the groups that it names, and the global ones. */
enum flag_group {
    GROUP_GLOBAL = 1 << 0,
    GROUP_OUTPUT = 1 << 1,
    GROUP_JOB = 1 << 2,
    GROUP_KIND = 1 << 3,
    GROUP_PRIVATE = 1 << 4,
    GROUP_DEMO = 1 << 5,
    GROUP_LOGS = 1 << 6,
    GROUP_TRAINING = 1 << 7, /* The splat kind's options. */
    GROUP_SET = 1 << 8,
    GROUP_TAG = 1 << 9, /* If the command takes ids, a tag may stand for them. */
    GROUP_FORCE = 1 << 10,
    GROUP_LIST = 1 << 11,
    GROUP_TOKEN = 1 << 12,
    GROUP_CONVERT = 1 << 13,
    GROUP_VIEW = 1 << 14,
    GROUP_RENDER = 1 << 15,
    GROUP_DEVICE = 1 << 16,
};

enum flag_id {
    FLAG_OUTPUT,
    FLAG_FORCE,
    FLAG_FOLLOW,
    FLAG_CSV,
    FLAG_UP,
    FLAG_USER,
    FLAG_RENEW,
    FLAG_SCENE_ONLY,
    FLAG_SCENE_SIZE,
    FLAG_SCENE_VIEWS,
    FLAG_SIBR,
    FLAG_PORT,
    FLAG_NO_OPEN,
    FLAG_ORBIT,
    FLAG_SIZE,
    FLAG_DEPTH,
    FLAG_DEVICE,
    FLAG_NAME,
    FLAG_TAG,
    FLAG_PRIORITY,
    FLAG_UPLOAD,
    FLAG_KIND,
    FLAG_SET,
    FLAG_PRIVATE,
    FLAG_DEVICES,
    FLAG_MEMORY_LIMIT,
    FLAG_ALLOCATOR,
    FLAG_PLUGIN,
    FLAG_CONFIG,
    FLAG_SOCKET,
    FLAG_HOST,
    FLAG_TOKEN_FILE,
    FLAG_JSON,
    FLAG_VERSION,
    FLAG_HELP,
    FLAG_COUNT,
};

struct flag {
    const char *name;
    char letter;       /* Or 0. */
    const char *value; /* Its name in --help; NULL if the flag takes none. */
    enum flag_group group;
    const char *help;
};

enum operand_type { OPERAND_PATH, OPERAND_ID };
enum { MAX_OPERAND_SPECS = 3, MAX_BORROWED_OPTIONS = 8 };

/* Only a command's last operands may be optional, and only its last may repeat. */
struct operand {
    const char *name; /* As --help shows it; NULL in an unused entry. */
    const char *noun; /* As in "train needs a scene". */
    enum operand_type type;
    bool optional, repeats;
};

/* A training option that a command takes without the rest. */
struct borrowed_option {
    const char *name;
    const char *help; /* With its default; NULL if the option's own holds here too. */
};

struct arguments;

struct command {
    const char *name;
    struct operand operands[MAX_OPERAND_SPECS];
    unsigned groups; /* enum flag_group */
    struct borrowed_option options[MAX_BORROWED_OPTIONS];
    bool needs_output;
    const char *summary;
    const char *details; /* May be NULL. */
    const char *examples[4];
    enum exit_code (*run)(const struct arguments *args); /* Reports its own failure. */
};

extern const struct flag flags[FLAG_COUNT];
extern const struct command commands[]; /* Ends with a NULL name. */

static inline bool command_takes(const struct command *command, enum flag_group group)
{
    return ((command->groups | GROUP_GLOBAL) & group) != 0;
}

/* NULL unless it takes that option alone. */
const struct borrowed_option *command_borrowed(const struct command *command,
                                               const char *training_option);

bool command_takes_option(const struct command *command, const char *training_option);

/* What the command takes in that place; NULL if nothing. */
const struct operand *command_operand(const struct command *command, size_t index);

/* Whether gtrainctl has a flag of its own by that name, so that a job's option needs --set. */
bool flag_exists(const char *name);

enum exit_code run_train(const struct arguments *args);
enum exit_code run_demo(const struct arguments *args);
enum exit_code run_submit(const struct arguments *args);
enum exit_code run_list(const struct arguments *args);
enum exit_code run_status(const struct arguments *args);
enum exit_code run_wait(const struct arguments *args);
enum exit_code run_logs(const struct arguments *args);
enum exit_code run_stop(const struct arguments *args); /* cancel and pause */
enum exit_code run_resume(const struct arguments *args);
enum exit_code run_retry(const struct arguments *args);
enum exit_code run_rm(const struct arguments *args);
enum exit_code run_metrics(const struct arguments *args);
enum exit_code run_token(const struct arguments *args);
enum exit_code run_relay(const struct arguments *args);
enum exit_code run_fetch(const struct arguments *args);
enum exit_code run_inspect(const struct arguments *args);
enum exit_code run_convert(const struct arguments *args);
enum exit_code run_devices(const struct arguments *args);
enum exit_code run_view(const struct arguments *args);
enum exit_code run_render(const struct arguments *args);
enum exit_code run_eval(const struct arguments *args);
