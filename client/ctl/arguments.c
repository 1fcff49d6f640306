#include "client/ctl/arguments.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/suggest.h"
#include "client/ctl/argument_checks.h"
#include "client/ctl/original_flags.h"
#include "client/ctl/plugin_options.h"
#include "client/ctl/print.h"
#include "client/lib/fields.h"
#include "splat/options.h"

enum { NAME_BYTES = 128, MAX_DIGITS = 15 };

struct parser {
    struct arguments *args;
    char *const *next, *const *end;
    uint64_t training_options; /* Those given, as a bit for each row of the table. */
    const char *original_flag; /* The first of the original trainer's that only training takes. */
    char unknown[NAME_BYTES];  /* The first unknown option, as typed. */

    /* The second reading has these. The command and the kind may come after an option. */
    const struct arguments *first;
};

const char *arguments_read_count(const char *text, int64_t *count)
{
    size_t digits = strspn(text, "0123456789");
    if (digits == 0 || digits > MAX_DIGITS)
        return NULL;
    *count = strtoll(text, NULL, 10);
    return text + digits;
}

bool arguments_read_size(const char *text, int64_t *width, int64_t *height)
{
    text = arguments_read_count(text, width);
    text = text && (*text == 'x' || *text == 'X') ? arguments_read_count(text + 1, height) : NULL;
    return text && !*text;
}

int64_t arguments_id(const struct arguments *args, size_t index)
{
    return strtoll(args->operands[index], NULL, 10);
}

bool arguments_name_splat_job(const struct arguments *args)
{
    if (args->given[FLAG_SET] && !command_takes(args->command, GROUP_KIND))
        return false; /* Only the daemon knows the kind of a job that exists. */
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
    if (id == FLAG_PLUGIN && p->args->plugin_count == MAX_PLUGIN_FLAGS)
        return error_set(err, ERR_USAGE, "a daemon loads at most %d plugins", MAX_PLUGIN_FLAGS);
    if (id == FLAG_PLUGIN)
        p->args->plugins[p->args->plugin_count++] = value;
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
    p->training_options |= (uint64_t)1 << (spec - splat_option_table.specs);
    if (spec->type == OPTION_FLAG && !value)
        value = "true";
    return take_value(p, spec->name, &value, err) && set_option(p->args, spec->name, value, err);
}

/* The daemon checks its value. */
static bool parse_plugin_option(struct parser *p, const cJSON *option, const char *value,
                                struct error *err)
{
    const char *name = gtrain_text(option, "name");
    if (strcmp(gtrain_text(option, "type"), "flag") == 0 && !value)
        value = "true";
    return take_value(p, name, &value, err) && set_option(p->args, name, value, err);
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
    if (!command_operand(args->command, args->operand_count))
        return error_set(err, ERR_USAGE, "unexpected argument '%s'", word);
    args->operands[args->operand_count++] = word;
    return true;
}

/* The numbers that follow, with commas. Scripts pass -1 for none. */
static bool take_numbers(struct parser *p, const char *name, char list[OPTION_TEXT_BYTES],
                         struct error *err)
{
    char *const *first = p->next;
    size_t used = 0;
    for (list[0] = '\0'; p->next < p->end; p->next++) {
        const char *word = *p->next, *digits = word + (word[0] == '-');
        if (!digits[0] || digits[strspn(digits, "0123456789,")])
            break;
        if (word[0] != '-' && strcmp(word, "0") != 0)
            used += (size_t)snprintf(list + used, OPTION_TEXT_BYTES - used, "%s%s", used ? "," : "",
                                     word);
        if (used >= OPTION_TEXT_BYTES)
            return error_set(err, ERR_USAGE, "--%s has too many steps", name);
    }
    return p->next > first || error_set(err, ERR_USAGE, "--%s needs a value", name);
}

static bool parse_original(struct parser *p, const struct original_flag *flag, const char *value,
                           struct error *err)
{
    const char *name = flag->name + strspn(flag->name, "-");
    char list[OPTION_TEXT_BYTES];
    const struct command *command = p->args->command;
    if (!p->original_flag &&
        !(command && flag->option && command_takes_option(command, flag->option)))
        p->original_flag = flag->name;
    if (flag->values == VALUES_NONE && value)
        return error_set(err, ERR_USAGE, "%s takes no value", flag->name);
    if (flag->values == VALUES_NUMBERS && !value) {
        if (!take_numbers(p, name, list, err))
            return false;
        value = list;
    } else if (flag->values != VALUES_NONE &&
               !take_value(p, flag->name[1] == '-' ? name : flag->option, &value, err)) {
        return false;
    }
    switch (flag->meaning) {
    case ORIGINAL_SCENE:
        return parse_word(p->args, value, err);
    case ORIGINAL_OUTPUT:
        p->args->given[FLAG_OUTPUT] = value;
        return set_option(p->args, "original-layout", "true", err);
    case ORIGINAL_OPTION:
        return set_option(p->args, flag->option, value ? value : flag->value, err);
    case ORIGINAL_IGNORED:
        if (!p->first)
            print_line(stderr, "%s is ignored: %s", flag->name, flag->why);
        return true;
    default:
        return (flag->harmless && value && strcmp(value, flag->harmless) == 0) ||
               error_set(err, ERR_USAGE, "%s is not supported: %s", flag->name, flag->why);
    }
}

static bool parse_option(struct parser *p, const char *word, struct error *err)
{
    char typed[NAME_BYTES];
    const char *value = split_pair(word, typed);
    bool is_long = typed[1] == '-';
    const struct original_flag *original = original_flag_find(typed);
    /* --port is both view's and the original trainer's. */
    bool trains = p->args->command && command_takes(p->args->command, GROUP_TRAINING);
    for (int id = 0; id < FLAG_COUNT && !(original && trains); id++) {
        if (is_long ? strcmp(typed + 2, flags[id].name) == 0
                    : typed[1] && typed[1] == flags[id].letter && !typed[2])
            return parse_flag(p, id, value, err);
    }
    const cJSON *option = is_long && p->first ? plugin_option_find(p->first, typed + 2) : NULL;
    if (option)
        return parse_plugin_option(p, option, value, err);
    if (original)
        return parse_original(p, original, value, err);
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
        if (!command || command_takes_option(command, splat_option_table.specs[i].name))
            suggestion_offer(&nearest, splat_option_table.specs[i].name);
    for (const cJSON *option =
             gtrain_first(p->first ? plugin_kind_find(p->first) : NULL, "options");
         option; option = option->next)
        suggestion_offer(&nearest, gtrain_text(option, "name"));
    if (!nearest.name)
        return error_set(err, ERR_USAGE, "unknown option %s", p->unknown);
    return error_set(err, ERR_USAGE, "unknown option %s; did you mean --%s?", p->unknown,
                     nearest.name);
}

/* Goes on after a failure, to reach the flags that say which daemon knows the plugins' options. */
static bool parse_words(struct parser *p, struct error *err)
{
    struct error later;
    bool ok = true, options_ended = false, blames_unknown = false;
    while (p->next < p->end) {
        const char *word = *p->next++;
        if (options_ended || word[0] != '-' || !word[1])
            ok &= parse_word(p->args, word, ok ? err : &later);
        else if (strcmp(word, "--") == 0)
            options_ended = true;
        else
            ok &= parse_option(p, word, ok ? err : &later);
        /* An unknown option's value is read as a stray word, so the option is the real fault. */
        blames_unknown |= ok && p->unknown[0];
    }
    return blames_unknown ? refuse_unknown(p, err) : ok;
}

/* Such as --device, where --devices is meant. */
static bool refuse_flag(const struct command *command, const char *name, struct error *err)
{
    struct suggestion nearest = {.typed = name};
    for (int id = 0; id < FLAG_COUNT; id++)
        if (command_takes(command, flags[id].group))
            suggestion_offer(&nearest, flags[id].name);
    if (!nearest.name || !(strstr(nearest.name, name) || strstr(name, nearest.name)))
        return error_set(err, ERR_USAGE, "%s does not take --%s", command->name, name);
    return error_set(err, ERR_USAGE, "%s does not take --%s; did you mean --%s?", command->name,
                     name, nearest.name);
}

static bool check_flags_apply(const struct parser *p, struct error *err)
{
    const struct command *command = p->args->command;
    if (p->original_flag && !command_takes(command, GROUP_TRAINING))
        return error_set(err, ERR_USAGE, "%s does not take %s", command->name, p->original_flag);
    for (size_t i = 0; i < splat_option_table.count; i++) {
        const char *name = splat_option_table.specs[i].name;
        if (p->training_options >> i & 1 && !command_takes_option(command, name))
            return refuse_flag(command, name, err);
    }
    for (int id = 0; id < FLAG_COUNT; id++)
        if (p->args->given[id] && !command_takes(command, flags[id].group))
            return refuse_flag(command, flags[id].name, err);
    return true;
}

static bool may_name_plugin(const struct parser *p)
{
    const struct arguments *args = p->args;
    struct error ignored;
    bool has_stranger =
        p->unknown[0] || (args->given[FLAG_KIND] && !arguments_name_splat_job(args));
    for (const cJSON *option = args->given[FLAG_SET] ? args->options->child : NULL; option;
         option = option->next)
        has_stranger |= !options_find(&splat_option_table, option->string);
    return args->command && args->command->groups & (GROUP_JOB | GROUP_SET) &&
           (has_stranger || args->given[FLAG_HELP]) && arguments_check_connection(args, &ignored);
}

static bool parse(struct arguments *args, const struct arguments *first, int argc,
                  char *const *argv, struct error *err)
{
    *args = (struct arguments){.catalogue = first ? first->catalogue : NULL,
                               .options = cJSON_CreateObject(),
                               .operands = calloc((size_t)argc + 1, sizeof(const char *))};
    if (!args->options || !args->operands)
        return error_set(err, ERR_MEMORY, "no memory for the command line");
    struct parser p = {.args = args, .next = argv + 1, .end = argv + argc, .first = first};
    bool ok = parse_words(&p, err);
    args->may_name_plugin = may_name_plugin(&p);
    if (!ok || args->given[FLAG_HELP] || args->given[FLAG_VERSION])
        return ok;
    if (!args->command)
        return error_set(err, ERR_USAGE, "no command was given");
    return check_flags_apply(&p, err) && arguments_check(args, err);
}

bool arguments_parse(struct arguments *args, int argc, char *const *argv, struct error *err)
{
    return parse(args, NULL, argc, argv, err);
}

bool arguments_parse_again(struct arguments *args, cJSON *catalogue, int argc, char *const *argv,
                           struct error *err)
{
    args->catalogue = catalogue;
    if (!plugin_kind_check(args, err))
        return false;
    struct arguments first = *args;
    bool ok = parse(args, &first, argc, argv, err);
    first.catalogue = NULL;
    arguments_close(&first);
    return ok;
}

void arguments_close(struct arguments *args)
{
    cJSON_Delete(args->catalogue);
    cJSON_Delete(args->options);
    free((void *)args->operands);
    *args = (struct arguments){0};
}
