#include "client/ctl/plugin_options.h"

#include "base/suggest.h"
#include "client/lib/fields.h"
#include "splat/options.h"

/* A job that exists may be of any kind. */
static bool may_be_of(const struct arguments *args, const cJSON *kind)
{
    const char *wanted = args->given[FLAG_KIND] ? args->given[FLAG_KIND] : "splat";
    return !command_takes(args->command, GROUP_JOB) ||
           strcmp(gtrain_text(kind, "name"), wanted) == 0;
}

const cJSON *plugin_kind_find(const struct arguments *args)
{
    const cJSON *kind = gtrain_first(args->catalogue, "kinds");
    while (kind && !may_be_of(args, kind))
        kind = kind->next;
    return kind;
}

static bool is_same_name(const char *flag, const char *typed)
{
    for (; *flag; flag++, typed++)
        if (*flag != *typed && !(*flag == '-' && *typed == '_'))
            return false;
    return !*typed;
}

const cJSON *plugin_option_find(const struct arguments *args, const char *name)
{
    bool names_other_kind = args->given[FLAG_KIND] && !arguments_name_splat_job(args);
    if (!names_other_kind && options_find(&splat_option_table, name))
        return NULL;
    for (const cJSON *kind = plugin_kind_find(args); kind; kind = kind->next)
        for (const cJSON *option = gtrain_first(kind, "options"); option; option = option->next)
            if (may_be_of(args, kind) && is_same_name(gtrain_text(option, "name"), name))
                return option;
    return NULL;
}

bool plugin_kind_check(const struct arguments *args, struct error *err)
{
    struct suggestion nearest = {.typed = args->given[FLAG_KIND]};
    if (!nearest.typed || plugin_kind_find(args))
        return true;
    for (const cJSON *kind = gtrain_first(args->catalogue, "kinds"); kind; kind = kind->next)
        suggestion_offer(&nearest, gtrain_text(kind, "name"));
    return nearest.name ? suggestion_refuse(&nearest, "job kind", err)
                        : error_set(err, ERR_USAGE,
                                    "unknown job kind '%s'; no plugin of the daemon's brings it",
                                    nearest.typed);
}
