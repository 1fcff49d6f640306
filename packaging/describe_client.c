#include "client/ctl/help.h"
#include "packaging/description.h"
#include "splat/options.h"

static void describe_flags(cJSON *list, const struct command *command)
{
    for (const struct flag *flag = flags; flag < flags + FLAG_COUNT; flag++) {
        if (!command_takes(command, flag->group))
            continue;
        cJSON *described = describe_flag(list, flag->name, flag->value, NULL, flag->help);
        cJSON_AddStringToObject(described, "letter", (char[]){flag->letter, '\0'});
    }
    for (size_t i = 0; i < splat_option_table.count; i++) {
        const struct option_spec *spec = &splat_option_table.specs[i];
        cJSON *option = option_describe(spec);
        if (command_takes_option(command, spec->name))
            cJSON_AddTrueToObject(describe_flag(list, spec->name, help_option_value(option),
                                                spec->preset, spec->help),
                                  "training");
        cJSON_Delete(option);
    }
}

int main(void)
{
    cJSON *list = cJSON_CreateArray();
    for (const struct command *command = commands; command->name; command++) {
        char synopsis[HELP_LABEL_BYTES];
        help_write_synopsis(command, synopsis);
        cJSON *described = cJSON_CreateObject();
        cJSON_AddStringToObject(described, "name", command->name);
        cJSON_AddStringToObject(described, "synopsis", synopsis);
        cJSON_AddStringToObject(described, "summary", command->summary);
        cJSON_AddStringToObject(described, "details", command->details ? command->details : "");
        cJSON *examples = cJSON_AddArrayToObject(described, "examples");
        for (size_t i = 0; i < COUNT_OF(command->examples) && command->examples[i]; i++)
            json_append(examples, cJSON_CreateString(command->examples[i]));
        describe_flags(cJSON_AddArrayToObject(described, "flags"), command);
        json_append(list, described);
    }
    return description_print(list);
}
