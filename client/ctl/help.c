#include "client/ctl/help.h"

#include <string.h>

#include "base/text.h"
#include "client/ctl/plugin_options.h"
#include "client/ctl/print.h"
#include "client/lib/fields.h"
#include "splat/options.h"

enum { PAGE_COLUMNS = 80, LABEL_COLUMNS = 24 };

/* The cursor is at `indent`. */
static void print_wrapped(FILE *out, int indent, const char *text)
{
    size_t room = (size_t)(PAGE_COLUMNS - indent);
    while (strlen(text) > room) {
        const char *space = memrchr(text, ' ', room + 1);
        if (!space)
            break;
        fprintf(out, "%.*s\n%*s", (int)(space - text), text, indent, "");
        text = space + 1;
    }
    fprintf(out, "%s\n", text);
}

static void print_row(FILE *out, const char *label, const char *help)
{
    int used = fprintf(out, "  %s", label);
    if (used + 2 > LABEL_COLUMNS) {
        fputc('\n', out);
        used = 0;
    }
    fprintf(out, "%*s", LABEL_COLUMNS - used, "");
    print_wrapped(out, LABEL_COLUMNS, help);
}

static void print_flags(FILE *out, const char *heading, unsigned groups)
{
    if (groups)
        fprintf(out, "\n%s:\n", heading);
    for (const struct flag *flag = flags; flag < flags + FLAG_COUNT; flag++) {
        char letter[] = {'-', flag->letter, ',', ' ', '\0'}, label[HELP_LABEL_BYTES];
        snprintf(label, sizeof label, "%s--%s%s%s", flag->letter ? letter : "", flag->name,
                 flag->value ? " " : "", flag->value ? flag->value : "");
        if (flag->group & groups)
            print_row(out, label, flag->help);
    }
}

const char *help_option_value(const cJSON *option)
{
    /* clang-format off */
    static const char *const values[][2] = {
        {"integer", "N"}, {"number", "X"}, {"duration", "TIME"}, {"text", "TEXT"}, {"path", "PATH"},
        {"colour", "black|white|random|R,G,B"},
    };
    /* clang-format on */
    for (size_t i = 0; i < COUNT_OF(values); i++)
        if (strcmp(gtrain_text(option, "type"), values[i][0]) == 0)
            return values[i][1];
    return gtrain_text(option, "choices");
}

static void print_option(FILE *out, const cJSON *option)
{
    const char *name = gtrain_text(option, "name"), *value = help_option_value(option);
    char label[2 * HELP_LABEL_BYTES], help[1024];
    if (flag_exists(name))
        snprintf(label, sizeof label, "--set %s=%s", name, value[0] ? value : "true");
    else
        snprintf(label, sizeof label, "--%s%s%s", name, value[0] ? " " : "", value);
    if (value[0] && json_text(option, "default"))
        snprintf(help, sizeof help, "%s (default: %s)", gtrain_text(option, "help"),
                 json_text(option, "default"));
    else
        snprintf(help, sizeof help, "%s", gtrain_text(option, "help"));
    print_row(out, text_make_printable(label), text_make_printable(help));
}

static void print_training_options(FILE *out, const struct command *command, bool rare)
{
    for (size_t i = 0; i < splat_option_table.count; i++) {
        struct option_spec spec = splat_option_table.specs[i];
        const struct borrowed_option *borrowed = command_borrowed(command, spec.name);
        if (borrowed && borrowed->help) {
            spec.help = borrowed->help;
            spec.preset = NULL;
        }
        cJSON *option = option_describe(&spec);
        if (spec.rare == rare && command_takes_option(command, spec.name))
            print_option(out, option);
        cJSON_Delete(option);
    }
}

/* `part` is the kind itself, or one of its operators. */
static void print_plugin_part(FILE *out, const cJSON *kind, const cJSON *part)
{
    const char *name = gtrain_text(part, "name"), *help = gtrain_text(part, "help");
    fputc('\n', out);
    print_line(out, "%s%s%s%s:", help, help[0] ? " (" : "", name, help[0] ? ")" : "");
    for (const cJSON *option = gtrain_first(kind, "options"); option; option = option->next)
        if (part == kind || strcmp(gtrain_text(option, "operator"), name) == 0)
            print_option(out, option);
}

static void print_plugin_kinds(FILE *out, const cJSON *catalogue)
{
    const char *heading = "\nKinds of job from plugins; add --help for their options:\n";
    for (const cJSON *kind = gtrain_first(catalogue, "kinds"); kind; kind = kind->next) {
        char label[HELP_LABEL_BYTES], help[1024];
        if (!json_text(kind, "plugin"))
            continue;
        snprintf(label, sizeof label, "--kind %s", gtrain_text(kind, "name"));
        snprintf(help, sizeof help, "%s", gtrain_text(kind, "help"));
        fputs(heading, out);
        heading = "";
        print_row(out, text_make_printable(label), text_make_printable(help));
    }
}

static void print_splat_options(FILE *out, const struct arguments *args)
{
    const cJSON *kind = plugin_kind_find(args);
    if (command_takes(args->command, GROUP_TRAINING))
        fputs("\nTraining:\n", out);
    print_training_options(out, args->command, false);
    for (const cJSON *part = gtrain_first(kind, "operators"); part; part = part->next)
        print_plugin_part(out, kind, part);
    if (command_takes(args->command, GROUP_KIND))
        print_plugin_kinds(out, args->catalogue);
}

void help_write_synopsis(const struct command *command, char text[HELP_LABEL_BYTES])
{
    size_t used = (size_t)snprintf(text, HELP_LABEL_BYTES, "%s", command->name);
    for (size_t i = 0; i < MAX_OPERAND_SPECS && command->operands[i].name; i++) {
        const struct operand *operand = &command->operands[i];
        used += (size_t)snprintf(text + used, HELP_LABEL_BYTES - used,
                                 operand->optional ? " [%s%s]" : " %s%s", operand->name,
                                 operand->repeats ? "..." : "");
    }
    const char *output = command_takes(command, GROUP_OUTPUT) ? " [-o DIR]" : "";
    snprintf(text + used, HELP_LABEL_BYTES - used, "%s",
             command->needs_output ? " -o DIR" : output);
}

void help_print_hint(FILE *out, const struct command *command)
{
    if (!command) {
        fputs("See 'gtrainctl --help'.\n", out);
        return;
    }
    char synopsis[HELP_LABEL_BYTES];
    help_write_synopsis(command, synopsis);
    fprintf(out, "Usage: gtrainctl %s [options]\nSee 'gtrainctl %s --help'.\n", synopsis,
            command->name);
}

static void print_overview(FILE *out)
{
    fputs("Usage: gtrainctl COMMAND [options]\n\n"
          "Trains 3D Gaussian Splatting models from posed photographs.\n\nCommands:\n",
          out);
    for (const struct command *command = commands; command->name; command++) {
        char synopsis[HELP_LABEL_BYTES];
        help_write_synopsis(command, synopsis);
        print_row(out, synopsis, command->summary);
    }
    print_flags(out, "Options of every command", GROUP_GLOBAL);
    fputs("\nExamples:\n"
          "  gtrainctl demo\n"
          "  gtrainctl train garden -o out --steps 2000 --holdout 8\n"
          "  gtrainctl train --help\n\n"
          "Exit codes: 0 done, 1 the job or request failed, 2 usage, 3 no daemon reached.\n",
          out);
}

void help_print(FILE *out, const struct arguments *args)
{
    const struct command *command = args->command;
    if (!command) {
        print_overview(out);
        return;
    }
    char synopsis[HELP_LABEL_BYTES];
    help_write_synopsis(command, synopsis);
    fprintf(out, "Usage: gtrainctl %s [options]\n\n%s.\n", synopsis, command->summary);
    if (command->details)
        print_wrapped(out, 0, command->details);
    print_flags(out, "Options", command->groups & ~(unsigned)GROUP_PRIVATE);
    const cJSON *other_kind =
        args->given[FLAG_KIND] && !arguments_name_splat_job(args) ? plugin_kind_find(args) : NULL;
    if (other_kind)
        print_plugin_part(out, other_kind, other_kind);
    else
        print_splat_options(out, args);
    print_flags(out, "Private daemon, started when none is running",
                command->groups & GROUP_PRIVATE);
    print_flags(out, "Options of every command", GROUP_GLOBAL);
    if (other_kind)
        return;
    if (command_takes(command, GROUP_TRAINING))
        fputs("\nSeldom needed:\n", out);
    print_training_options(out, command, true);
    fputs("\nExamples:\n", out);
    for (size_t i = 0; i < COUNT_OF(command->examples) && command->examples[i]; i++)
        fprintf(out, "  gtrainctl %s\n", command->examples[i]);
}
