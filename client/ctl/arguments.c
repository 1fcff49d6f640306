#include "client/ctl/arguments.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/sockets.h"
#include "base/suggest.h"
#include "proto/json.h"
#include "proto/methods.h"
#include "splat/options.h"

enum { NAME_BYTES = 128, MAX_DIGITS = 15 };

struct parser {
    struct arguments *args;
    char *const *next, *const *end;
    const char *training_option; /* The first that was given. */
    char unknown[NAME_BYTES];    /* The first unknown option, as typed. */
};

const char *arguments_read_count(const char *text, int64_t *count)
{
    size_t digits = strspn(text, "0123456789");
    if (digits == 0 || digits > MAX_DIGITS)
        return NULL;
    *count = strtoll(text, NULL, 10);
    return text + digits;
}

bool arguments_name_splat_job(const struct arguments *args)
{
    return !args->given[FLAG_KIND] || strcmp(args->given[FLAG_KIND], "splat") == 0;
}

/* The last of several values counts, so that an alias can be overridden. */
static bool set_option(struct arguments *args, const char *name, const char *value,
                       struct error *err)
{
    char key[NAME_BYTES];
    snprintf(key, sizeof key, "%s", name);
    for (char *dash = strchr(key, '-'); dash; dash = strchr(dash, '-'))
        *dash = '_';
    cJSON_DeleteItemFromObjectCaseSensitive(args->options, key);
    return cJSON_AddStringToObject(args->options, key, value) ||
           error_set(err, ERR_MEMORY, "no memory for --%s", name);
}

/* Copies what precedes any '=' and returns what follows it, or NULL. */
static const char *split_pair(const char *pair, char name[NAME_BYTES])
{
    size_t length = strcspn(pair, "=");
    snprintf(name, NAME_BYTES, "%.*s", (int)length, pair);
    return pair[length] ? pair + length + 1 : NULL;
}

/* In `-o --steps 5` the folder was forgotten; --output=--steps names such a folder. */
static bool take_value(struct parser *p, const char *name, const char **value, struct error *err)
{
    if (!*value && p->next < p->end && strncmp(*p->next, "--", 2) != 0)
        *value = *p->next++;
    return (*value && **value) || error_set(err, ERR_USAGE, "--%s needs a value", name);
}

static bool parse_flag(struct parser *p, enum flag_id id, const char *value, struct error *err)
{
    const struct flag *flag = &flags[id];
    if (!flag->value && value)
        return error_set(err, ERR_USAGE, "--%s takes no value", flag->name);
    if (flag->value && !take_value(p, flag->name, &value, err))
        return false;
    p->args->given[id] = value ? value : "";
    if (id != FLAG_SET)
        return true;
    char key[NAME_BYTES];
    const char *setting = split_pair(p->args->given[id], key);
    if (!setting || !key[0])
        return error_set(err, ERR_USAGE, "--set takes KEY=VALUE, not '%s'", p->args->given[id]);
    return set_option(p->args, key, setting, err);
}

static bool parse_training_option(struct parser *p, const struct option_spec *spec,
                                  const char *value, struct error *err)
{
    if (!p->training_option)
        p->training_option = spec->name;
    if (spec->type == OPTION_FLAG && !value)
        value = "true";
    return take_value(p, spec->name, &value, err) && set_option(p->args, spec->name, value, err);
}

static bool parse_option(struct parser *p, const char *word, struct error *err)
{
    char typed[NAME_BYTES];
    const char *value = split_pair(word, typed);
    bool is_long = typed[1] == '-';
    for (int id = 0; id < FLAG_COUNT; id++) {
        if (is_long ? strcmp(typed + 2, flags[id].name) == 0
                    : typed[1] && typed[1] == flags[id].letter && !typed[2])
            return parse_flag(p, id, value, err);
    }
    const struct option_spec *spec = is_long ? options_find(&splat_option_table, typed + 2) : NULL;
    if (spec)
        return parse_training_option(p, spec, value, err);
    if (!p->unknown[0])
        memcpy(p->unknown, typed, sizeof typed);
    return true; /* The suggestion depends on the command, which may come later. */
}

static bool refuse_unknown(const struct parser *p, struct error *err)
{
    const struct command *command = p->args->command;
    struct suggestion nearest = {.typed = p->unknown + strspn(p->unknown, "-")};
    for (int id = 0; id < FLAG_COUNT; id++)
        if (!command || command_takes(command, flags[id].group))
            suggestion_offer(&nearest, flags[id].name);
    for (size_t i = 0; i < splat_option_table.count; i++)
        if (!command || command_takes(command, GROUP_JOB))
            suggestion_offer(&nearest, splat_option_table.specs[i].name);
    if (!nearest.name)
        return error_set(err, ERR_USAGE, "unknown option %s", p->unknown);
    return error_set(err, ERR_USAGE, "unknown option %s; did you mean --%s?", p->unknown,
                     nearest.name);
}

static bool parse_command(struct arguments *args, const char *word, struct error *err)
{
    if (strcmp(word, "help") == 0) {
        args->given[FLAG_HELP] = "";
        return true;
    }
    struct suggestion nearest = {.typed = word};
    for (const struct command *command = commands; command->name; command++) {
        if (strcmp(word, command->name) == 0) {
            args->command = command;
            return true;
        }
        suggestion_offer(&nearest, command->name);
    }
    return suggestion_refuse(&nearest, "command", err);
}

static bool parse_word(struct arguments *args, const char *word, struct error *err)
{
    if (!args->command)
        return parse_command(args, word, err);
    if (args->operand || args->command->operand == OPERAND_NONE)
        return error_set(err, ERR_USAGE, "unexpected argument '%s'", word);
    args->operand = word;
    return true;
}

static bool parse_words(struct parser *p, struct error *err)
{
    bool ok = true, options_ended = false;
    while (ok && p->next < p->end) {
        const char *word = *p->next++;
        if (options_ended || word[0] != '-' || !word[1])
            ok = parse_word(p->args, word, err);
        else if (strcmp(word, "--") == 0)
            options_ended = true;
        else
            ok = parse_option(p, word, err);
    }
    /* An unknown option's value is read as a stray word, so the option is the real fault. */
    return p->unknown[0] ? refuse_unknown(p, err) : ok;
}

static bool check_flags_apply(const struct parser *p, struct error *err)
{
    const struct command *command = p->args->command;
    const char *stray = command_takes(command, GROUP_JOB) ? NULL : p->training_option;
    for (int id = 0; id < FLAG_COUNT && !stray; id++)
        if (p->args->given[id] && !command_takes(command, flags[id].group))
            stray = flags[id].name;
    return !stray || error_set(err, ERR_USAGE, "%s does not take --%s", command->name, stray);
}

static bool check_connection(const struct arguments *args, struct error *err)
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
    return !given[FLAG_HOST] || host_port_parse(&address, given[FLAG_HOST], DEFAULT_PORT, err);
}

static bool check_operands(struct arguments *args, struct error *err)
{
    const struct command *command = args->command;
    if (command->operand != OPERAND_NONE && (!args->operand || !args->operand[0]))
        return error_set(err, ERR_USAGE, "%s needs %s", command->name,
                         command->operand == OPERAND_ID ? "a job's id" : "a scene");
    if (command->operand == OPERAND_ID) {
        const char *rest = arguments_read_count(args->operand, &args->id);
        if (!rest || *rest)
            return error_set(err, ERR_USAGE, "'%s' is not a job's id; 'gtrainctl list' shows them",
                             args->operand);
    }
    if (command->needs_output && !args->given[FLAG_OUTPUT])
        return error_set(err, ERR_USAGE, "%s needs a folder for the results: -o DIR",
                         command->name);
    return true;
}

bool arguments_parse(struct arguments *args, int argc, char *const *argv, struct error *err)
{
    *args = (struct arguments){.options = cJSON_CreateObject()};
    struct parser p = {.args = args, .next = argv + 1, .end = argv + argc};
    if (!parse_words(&p, err))
        return false;
    if (args->given[FLAG_HELP] || args->given[FLAG_VERSION])
        return true;
    if (!args->command)
        return error_set(err, ERR_USAGE, "no command was given");
    struct splat_options checked; /* Only the daemon knows another kind's options. */
    return check_flags_apply(&p, err) && check_connection(args, err) && check_operands(args, err) &&
           (!arguments_name_splat_job(args) ||
            options_from_json(&splat_option_table, args->options, &checked, err));
}

void arguments_close(struct arguments *args)
{
    cJSON_Delete(args->options);
    *args = (struct arguments){0};
}
