/* The table of gtraind's flags and config keys, and how each value is read. */
#include "config.h"

#include <ctype.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "net/view/http.h"
#include "proto/options.h"

static void *field_of(const struct config_key *key, struct config *config)
{
    return (char *)config + key->offset;
}

static bool set_option(const struct config_key *key, struct option_spec spec, struct config *config,
                       const char *text, struct error *err)
{
    spec.name = key->name;
    spec.offset = key->offset;
    return option_parse(&spec, text, config, err);
}

static bool set_switch(const struct config_key *key, struct config *config, const char *text,
                       struct error *err)
{
    return set_option(key, (struct option_spec){.type = OPTION_FLAG}, config, text, err);
}

static bool set_choice(const struct config_key *key, struct config *config, const char *text,
                       struct error *err)
{
    const struct option_spec spec = {.type = OPTION_CHOICE, .choices = key->value};
    return set_option(key, spec, config, text, err);
}

static bool set_percent(const struct config_key *key, struct config *config, const char *text,
                        struct error *err)
{
    return set_option(key, (struct option_spec){.type = OPTION_INT, .max = 100}, config, text, err);
}

static bool set_job_count(const struct config_key *key, struct config *config, const char *text,
                          struct error *err)
{
    const struct option_spec spec = {.type = OPTION_INT, .min = 1, .max = QUEUE_MAX_UNFINISHED};
    return set_option(key, spec, config, text, err);
}

/* "off" is 0. */
static bool set_duration(const struct config_key *key, struct config *config, const char *text,
                         struct error *err)
{
    const struct option_spec spec = {.type = OPTION_DURATION, .min = 0.01, .max = 3650 * 86400.0};
    *(double *)field_of(key, config) = 0;
    return strcasecmp(text, "off") == 0 || set_option(key, spec, config, text, err);
}

/* The word after the bar in the key's value, such as "auto", is 0. */
static bool set_size(const struct config_key *key, struct config *config, const char *text,
                     struct error *err)
{
    static const char units[] = "KMGT";
    static const double MIN_BARE_BYTES = 65536; /* A bare 512 surely lacks its unit. */
    const char *word = strchr(key->value, '|') + 1;
    size_t *size = field_of(key, config);
    *size = 0;
    if (strcasecmp(text, word) == 0)
        return true;
    char *end;
    double bytes = strtod(text, &end);
    const char *rest = end + strspn(end, " ");
    const char *unit = *rest ? strchr(units, toupper((unsigned char)*rest)) : NULL;
    if (unit) {
        bytes = ldexp(bytes, 10 * (int)(unit - units + 1));
        rest += 1 + (tolower((unsigned char)rest[1]) == 'i');
    }
    rest += toupper((unsigned char)*rest) == 'B';
    if (*rest || !(bytes >= (unit ? 1 : MIN_BARE_BYTES) && bytes < 1e15))
        return error_set(err, ERR_USAGE,
                         "--%s must be %s, or a size such as 512M or 1.5G, not '%s'", key->name,
                         word, text);
    *size = (size_t)bytes;
    return true;
}

static bool set_text(const struct config_key *key, struct config *config, const char *text,
                     struct error *err)
{
    if (strlen(text) >= key->bytes)
        return error_set(err, ERR_USAGE, "--%s is over %zu bytes", key->name, key->bytes - 1);
    strncpy(field_of(key, config), text, key->bytes);
    return true;
}

/* People separate them with commas too, and put spaces around either. */
static bool set_roots(const struct config_key *key, struct config *config, const char *text,
                      struct error *err)
{
    char roots[PATH_MAX] = "", earlier[PATH_MAX];
    while (*(text += strspn(text, ":, \t"))) {
        int length = (int)strcspn(text, ":,"), kept = length;
        while (isblank((unsigned char)text[kept - 1]))
            kept--;
        if (text[0] != '/' || memmem(text, (size_t)kept, " /", 2))
            return error_set(err, ERR_USAGE,
                             "--%s takes absolute paths with ':' between them, not '%.*s'",
                             key->name, kept, text);
        memcpy(earlier, roots, sizeof earlier);
        if (!path_format(roots, err, "%s%s%.*s", earlier, earlier[0] ? ":" : "", kept, text))
            return false;
        text += length;
    }
    return set_text(key, config, roots, err);
}

static bool set_mode(const struct config_key *key, struct config *config, const char *text,
                     struct error *err)
{
    unsigned long mode = strtoul(text, NULL, 8);
    if (text[strspn(text, "01234567")] || mode > 0777 || (mode & 0600) != 0600)
        return error_set(err, ERR_USAGE, "--%s must be a mode such as 600, 660 or 666, not '%s'",
                         key->name, text);
    config->socket_mode = (mode_t)mode;
    return true;
}

static bool set_listen(const struct config_key *key, struct config *config, const char *text,
                       struct error *err)
{
    memset(&config->listen, 0, sizeof config->listen);
    config->listens = strcasecmp(text, "off") != 0;
    return !config->listens || host_port_parse(&config->listen, text, DEFAULT_PORT, err) ||
           error_prefix(err, "--%s", key->name);
}

static bool set_http(const struct config_key *key, struct config *config, const char *text,
                     struct error *err)
{
    memset(&config->http, 0, sizeof config->http);
    config->serves_http = strcasecmp(text, "off") != 0;
    config->http_is_auto = strcasecmp(text, "auto") == 0;
    return !config->serves_http ||
           host_port_parse(&config->http, config->http_is_auto ? "127.0.0.1" : text,
                           DEFAULT_HTTP_PORT, err) ||
           error_prefix(err, "--%s", key->name);
}

static bool set_share(const struct config_key *key, struct config *config, const char *text,
                      struct error *err)
{
    const struct option_spec spec = {.type = OPTION_INT, .min = 1, .max = 90};
    char number[32];
    size_t length = strlen(text);
    snprintf(number, sizeof number, "%.*s", (int)(length - (text[length - 1] == '%')), text);
    return set_option(key, spec, config, number, err);
}

static bool set_private_fd(const struct config_key *key, struct config *config, const char *text,
                           struct error *err)
{
    const struct option_spec spec = {.name = key->name, .type = OPTION_INT, .max = INT_MAX};
    int64_t fd;
    if (!option_parse(&spec, text, &fd, err))
        return false;
    if (fcntl((int)fd, F_GETFD) < 0)
        return error_set(err, ERR_USAGE, "--private-fd %s is not an open descriptor", text);
    config->private_fd = (int)fd;
    return true;
}

#define AT(field)                                                                                  \
    .offset = offsetof(struct config, field), .bytes = sizeof((struct config *)0)->field

/* clang-format off */
const struct config_key config_keys[] = {
    {.name = "config", .value = "FILE", AT(file), .flag_only = true,
     .help = "Read 'key = value' lines, named like these flags, which win (default ~/.config/gtrain/gtraind.conf)"},
    {.name = "state-dir", .value = "DIR", AT(state_dir),
     .help = "Folder for jobs, results and tokens (default ~/.local/state/gtrain)"},
    {.name = "socket", .value = "PATH", AT(socket),
     .help = "Unix socket (default gtrain.sock in --state-dir, or else in $XDG_RUNTIME_DIR)"},
    {.name = "socket-mode", .value = "MODE", .set = set_mode, AT(socket_mode), .preset = "600",
     .help = "Who may use the Unix socket: 660 for its group, 666 for everybody"},
    {.name = "listen", .value = "HOST:PORT|off", .set = set_listen, AT(listen),
     .preset = "127.0.0.1:6009", .help = "TCP address, for clients with a token; port 0 picks one"},
    {.name = "http", .value = "HOST:PORT|auto|off", .set = set_http, AT(http), .preset = "auto",
     .help = "The page, /rpc and /metrics; auto is 127.0.0.1:7009, or a free port"},
    {.name = "http-names", .value = "NAME,NAME", .set = set_text, AT(http_names),
     .help = "More host names that HTTP requests may use, such as a proxy's"},
    {.name = "devices", .value = "auto|cuda:0,cuda:1|cpu:0,cpu:1", .set = set_text, AT(devices),
     .preset = "auto", .help = "Each runs one job at a time; auto takes every GPU, or else the CPU"},
    {.name = "memory-limit", .value = "SIZE|auto", .set = set_size, AT(memory_limit),
     .preset = "auto", .help = "For each device, such as 512M or 1.5G"},
    {.name = "allocator", .value = "grow|reserve|direct", .set = set_choice, AT(allocator),
     .preset = "grow", .help = "Cache memory, take it all at the start, or cache nothing"},
    {.name = "sync", .set = set_switch, AT(policy.sync), .reloads = true,
     .help = "In every job, wait for and check each kernel, to find the one that fails"},
    {.name = "viewer-share", .value = "PERCENT", .set = set_share, AT(policy.viewer_percent),
     .preset = "20", .reloads = true, .help = "Most of a training job's time that viewers take"},
    {.name = "data-roots", .value = "DIR:DIR", .set = set_roots, AT(policy.data_roots),
     .reloads = true, .help = "Folders where users' scenes are read in place; others are uploaded"},
    {.name = "checkpoint-interval", .value = "TIME|off", .set = set_duration,
     AT(policy.checkpoint_seconds), .preset = "1m", .reloads = true,
     .help = "Least time between a job's checkpoints; more if they would cost over 1%"},
    {.name = "step-timeout", .value = "TIME|off", .set = set_duration,
     AT(policy.step_timeout_seconds), .preset = "10m", .reloads = true,
     .help = "Report a step that takes this long"},
    {.name = "stop-timeout", .value = "TIME|off", .set = set_duration, AT(stop_timeout_seconds),
     .preset = "1m", .reloads = true, .help = "How long a stop waits for the jobs' checkpoints"},
    {.name = "keep", .value = "TIME|off", .set = set_duration, AT(policy.keep_seconds),
     .preset = "30d", .reloads = true,
     .help = "Remove jobs this long after they end, unless their results are unfetched"},
    {.name = "user-jobs", .value = "N", .set = set_job_count, AT(policy.user_jobs),
     .preset = "10000", .reloads = true, .help = "Most unfinished jobs for each user"},
    {.name = "user-disk", .value = "SIZE|off", .set = set_size, AT(policy.user_disk_bytes),
     .preset = "off", .reloads = true, .help = "Most disk for each user's jobs and uploads"},
    {.name = "user-cache", .value = "SIZE|off", .set = set_size, AT(policy.user_cache_bytes),
     .preset = "20G", .reloads = true, .help = "Most disk for what each user's jobs share"},
    {.name = "plugin", .value = "FILE", AT(plugins), .repeats = true,
     .help = "Load a plugin; may be repeated"},
    {.name = "list-kinds", .set = set_switch, AT(wants_kinds), .flag_only = true,
     .help = "Print the kinds of job and their options as JSON, with the plugins', then exit"},
    {.name = "private-fd", .value = "N", .set = set_private_fd, .flag_only = true,
     .help = "For gtrainctl: report the start on this socket, and stop when it closes"},
    {.name = "self-test", .set = set_switch, AT(wants_self_test), .flag_only = true,
     .help = "Check and time the kernels on each device, then exit"},
    {.name = "self-test-scale", .value = "PERCENT", .set = set_percent, AT(self_test_scale),
     .preset = "100", .flag_only = true, .help = "Shrink the scenes that it times; 0 times none"},
    {.name = "help", .set = set_switch, AT(wants_help), .flag_only = true, .help = "Print this"},
    {.name = "version", .set = set_switch, AT(wants_version), .flag_only = true,
     .help = "Print the version"},
    {0},
};
/* clang-format on */

_Static_assert(COUNT_OF(config_keys) <= MAX_KEYS, "a file's keys are ticked off in an array");
