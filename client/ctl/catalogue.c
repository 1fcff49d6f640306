#include "client/ctl/catalogue.h"

#include "client/ctl/print.h"
#include "client/ctl/session.h"
#include "proto/json.h"
#include "runtime/launch.h"

static bool goes_to_private_daemon(const struct arguments *args)
{
    return command_takes(args->command, GROUP_PRIVATE) &&
           (session_wants_private(args) || args->given[FLAG_PLUGIN] || args->given[FLAG_CONFIG] ||
            (launch_place_of_process().size > 1 && !launch_variable_is("off")));
}

static bool fetch(const struct arguments *args, cJSON **catalogue, struct error *err)
{
    bool is_named = args->given[FLAG_SOCKET] || args->given[FLAG_HOST];
    if (is_named || !goes_to_private_daemon(args)) {
        struct session s;
        bool ok = session_open(&s, args) && gtrain_call(s.client, "kinds", NULL, catalogue, &s.err);
        session_close(&s, true);
        if (!ok)
            *err = s.err;
        bool may_start_one = command_takes(args->command, GROUP_PRIVATE) || args->given[FLAG_HELP];
        if (is_named || s.reached || !may_start_one)
            return ok;
    }
    return private_daemon_list_kinds(args, catalogue, err);
}

bool catalogue_parse_arguments(struct arguments *args, int argc, char *const *argv,
                               struct error *err)
{
    bool ok = arguments_parse(args, argc, argv, err);
    cJSON *catalogue = NULL;
    struct error cause;
    if (!args->may_name_plugin)
        return ok;
    if (fetch(args, &catalogue, &cause))
        return arguments_parse_again(args, catalogue, argc, argv, err);
    /* A command that goes on meets the same trouble, and reports it then. */
    if (!ok || args->given[FLAG_HELP])
        print_line(stderr, "gtrainctl: plugins' options are not known: %s", cause.text);
    return ok;
}
