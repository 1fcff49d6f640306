#include "client/ctl/argument_checks.h"

#include "base/sockets.h"
#include "client/ctl/original_flags.h"
#include "client/ctl/plugin_options.h"
#include "client/ctl/ssh.h"
#include "proto/methods.h"
#include "splat/options.h"

bool arguments_check_connection(const struct arguments *args, struct error *err)
{
    const char *const *given = args->given;
    struct host_port address;
    if (given[FLAG_SOCKET] && given[FLAG_HOST])
        return error_set(err, ERR_USAGE, "give --socket or --host, not both");
    if (given[FLAG_TOKEN_FILE] && !given[FLAG_HOST])
        return error_set(err, ERR_USAGE, "--token-file goes with --host");
    for (int id = 0; id < FLAG_COUNT; id++) {
        if (given[id] && flags[id].group == GROUP_PRIVATE &&
            (given[FLAG_SOCKET] || given[FLAG_HOST]))
            return error_set(err, ERR_USAGE,
                             "--%s is for a private daemon, and --%s names a running one",
                             flags[id].name, given[FLAG_HOST] ? "host" : "socket");
    }
    if (given[FLAG_HOST] && is_ssh_address(given[FLAG_HOST]))
        return (!given[FLAG_TOKEN_FILE] || error_set(err, ERR_USAGE, "ssh:// needs no token")) &&
               ssh_address_parse(&(struct ssh_address){0}, given[FLAG_HOST], err);
    return !given[FLAG_HOST] || host_port_parse(&address, given[FLAG_HOST], DEFAULT_PORT, err);
}

static bool check_operand(struct arguments *args, size_t index, struct error *err)
{
    const struct operand *operand = command_operand(args->command, index);
    const char *word = index < args->operand_count ? args->operands[index] : "";
    int64_t id;
    if (!word[0])
        return error_set(err, ERR_USAGE, "%s needs %s", args->command->name, operand->noun);
    if (operand->type != OPERAND_ID)
        return true;
    const char *rest = arguments_read_count(word, &id);
    if (!rest || *rest)
        return error_set(err, ERR_USAGE, "'%s' is not a job's id; 'gtrainctl list' shows them",
                         word);
    args->id = args->id ? args->id : id;
    return true;
}

static bool check_values(struct arguments *args, struct error *err)
{
    static const struct option_spec spec = {
        .name = "priority", .type = OPTION_INT, .min = -MAX_PRIORITY, .max = MAX_PRIORITY};
    int64_t priority = 0;
    if (args->given[FLAG_CSV] && args->given[FLAG_JSON])
        return error_set(err, ERR_USAGE, "give --csv or --json, not both");
    if (args->given[FLAG_PRIORITY] &&
        !option_parse(&spec, args->given[FLAG_PRIORITY], &priority, err))
        return false;
    args->priority = (int)priority;
    return true;
}

static bool check_operands(struct arguments *args, struct error *err)
{
    const struct command *command = args->command;
    size_t required = 0;
    while (required < MAX_OPERAND_SPECS && command->operands[required].name &&
           !command->operands[required].optional)
        required++;
    if (args->given[FLAG_TAG] && required && command->operands[0].type == OPERAND_ID) {
        if (args->operand_count)
            return error_set(err, ERR_USAGE, "give ids or --tag, not both");
        required = 0;
    }
    for (size_t i = 0; i < MAX(required, args->operand_count); i++)
        if (!check_operand(args, i, err))
            return false;
    if (command->needs_output && !args->given[FLAG_OUTPUT])
        return error_set(err, ERR_USAGE, "%s needs a folder for the results: -o DIR",
                         command->name);
    return true;
}

/* Only the daemon knows another kind's options, and those of plugins. */
static bool check_options(struct arguments *args, struct error *err)
{
    if (!arguments_name_splat_job(args))
        return true;
    bool job_exists = args->command->operands[0].type == OPERAND_ID;
    if (!original_options_settle(args->options, job_exists, err))
        return false;
    struct option_table table = splat_option_table;
    if (job_exists)
        table.check = NULL; /* These join the job's own, which may be what they need. */
    cJSON *own = cJSON_Duplicate(args->options, true);
    for (const cJSON *option = args->options->child; option; option = option->next)
        if (plugin_option_find(args, option->string))
            cJSON_DeleteItemFromObjectCaseSensitive(own, option->string);
    struct splat_options checked;
    bool ok = options_from_json(&table, own, &checked, err);
    cJSON_Delete(own);
    return ok;
}

bool arguments_check(struct arguments *args, struct error *err)
{
    return arguments_check_connection(args, err) && check_operands(args, err) &&
           check_values(args, err) && check_options(args, err);
}
