#include "config.h"

#include <ctype.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/suggest.h"
#include "config_file.h"
#include "proto/methods.h"
#include "proto/options.h"

struct key {
    const char *name;
    const char *value; /* As --help shows it; NULL for a switch. */
    const char *preset;
    const char *help;
    /* Either `set` reads the value, or it is a path to be stored at `path_offset`. */
    bool (*set)(struct config *config, const char *text, struct error *err);
    size_t path_offset;
    bool flag_only;
};

static bool set_listen(struct config *config, const char *text, struct error *err)
{
    config->listens = strcasecmp(text, "off") != 0;
    return !config->listens || host_port_parse(&config->listen, text, DEFAULT_PORT, err) ||
           error_prefix(err, "--listen");
}

static bool set_http(struct config *config, const char *text, struct error *err)
{
    (void)config;
    return strcasecmp(text, "off") == 0 ||
           error_set(err, ERR_USAGE, "--http must be off: this version serves no HTTP");
}

static bool set_plugin(struct config *config, const char *text, struct error *err)
{
    (void)config;
    return error_set(err, ERR_USAGE, "--plugin %s: this version loads no plugins", text);
}

static bool set_devices(struct config *config, const char *text, struct error *err)
{
    if (strlen(text) >= sizeof config->devices)
        return error_set(err, ERR_USAGE, "--devices is over %zu bytes", sizeof config->devices - 1);
    snprintf(config->devices, sizeof config->devices, "%s", text);
    return true;
}

static bool set_memory_limit(struct config *config, const char *text, struct error *err)
{
    static const char units[] = "KMGT";
    static const double MIN_BARE_BYTES = 65536; /* A bare 512 surely lacks its unit. */
    config->memory_limit = 0;
    if (strcasecmp(text, "auto") == 0)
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
                         "--memory-limit must be auto, or a size such as 512M or 1.5G, not '%s'",
                         text);
    config->memory_limit = (size_t)bytes;
    return true;
}

#define AT(field) offsetof(struct config, field)

static bool set_allocator(struct config *config, const char *text, struct error *err)
{
    static const struct option_spec spec = {.name = "allocator",
                                            .type = OPTION_CHOICE,
                                            .offset = AT(allocator),
                                            .choices = "grow|reserve|direct"};
    return option_parse(&spec, text, config, err);
}

static bool set_sync(struct config *config, const char *text, struct error *err)
{
    static const struct option_spec spec = {
        .name = "sync", .type = OPTION_FLAG, .offset = AT(sync)};
    return option_parse(&spec, text, config, err);
}

static bool set_private_fd(struct config *config, const char *text, struct error *err)
{
    static const struct option_spec spec = {
        .name = "private-fd", .type = OPTION_INT, .max = INT_MAX};
    int64_t fd;
    if (!option_parse(&spec, text, &fd, err))
        return false;
    if (fcntl((int)fd, F_GETFD) < 0)
        return error_set(err, ERR_USAGE, "--private-fd %s is not an open descriptor", text);
    config->private_fd = (int)fd;
    return true;
}

static bool set_help(struct config *config, const char *text, struct error *err)
{
    (void)text, (void)err;
    return config->wants_help = true;
}

static bool set_version(struct config *config, const char *text, struct error *err)
{
    (void)text, (void)err;
    return config->wants_version = true;
}

static bool set_self_test(struct config *config, const char *text, struct error *err)
{
    static const struct option_spec spec = {
        .name = "self-test", .type = OPTION_FLAG, .offset = AT(wants_self_test)};
    return option_parse(&spec, text, config, err);
}

static bool set_self_test_scale(struct config *config, const char *text, struct error *err)
{
    static const struct option_spec spec = {
        .name = "self-test-scale", .type = OPTION_INT, .offset = AT(self_test_scale), .max = 100};
    return option_parse(&spec, text, config, err);
}

/* clang-format off */
static const struct key keys[] = {
    {.name = "config", .value = "FILE", .path_offset = AT(file), .flag_only = true,
     .help = "Read 'key = value' lines, named like these flags; flags win"},
    {.name = "state-dir", .value = "DIR", .path_offset = AT(state_dir),
     .help = "Folder for results and the token (default ~/.local/state/gtrain)"},
    {.name = "socket", .value = "PATH", .path_offset = AT(socket),
     .help = "Unix socket (default gtrain.sock in --state-dir, or else in $XDG_RUNTIME_DIR)"},
    {.name = "listen", .value = "HOST:PORT|off", .set = set_listen, .preset = "127.0.0.1:6009",
     .help = "TCP address, for clients with the token; port 0 picks one"},
    {.name = "http", .value = "off", .set = set_http,
     .help = "This version serves no HTTP"},
    {.name = "devices", .value = "auto|cuda:0,cuda:1|cpu:0,cpu:1", .set = set_devices, .preset = "auto",
     .help = "Each runs one job at a time; auto takes every GPU, or else the CPU"},
    {.name = "memory-limit", .value = "SIZE", .set = set_memory_limit, .preset = "auto",
     .help = "For each device, such as 512M or 1.5G"},
    {.name = "allocator", .value = "grow|reserve|direct", .set = set_allocator, .preset = "grow",
     .help = "Cache memory, take it all at the start, or cache nothing"},
    {.name = "sync", .set = set_sync,
     .help = "In every job, wait for and check each kernel, to find the one that fails"},
    {.name = "plugin", .value = "FILE", .set = set_plugin,
     .help = "This version loads no plugins"},
    {.name = "private-fd", .value = "N", .set = set_private_fd, .flag_only = true,
     .help = "For gtrainctl: report the start on this socket, and stop when it closes"},
    {.name = "self-test", .set = set_self_test, .flag_only = true,
     .help = "Check and time the kernels on each device, then exit"},
    {.name = "self-test-scale", .value = "PERCENT", .set = set_self_test_scale, .preset = "100",
     .flag_only = true, .help = "Shrink the scenes that it times; 0 times none"},
    {.name = "help", .set = set_help, .flag_only = true, .help = "Print this"},
    {.name = "version", .set = set_version, .flag_only = true, .help = "Print the version"},
};
/* clang-format on */

static bool key_find(const char *name, const struct key **out, struct suggestion *nearest)
{
    *nearest = (struct suggestion){.typed = name};
    for (*out = keys; *out < keys + COUNT_OF(keys); ++*out) {
        if (strcmp(name, (*out)->name) == 0)
            return true;
        suggestion_offer(nearest, (*out)->name);
    }
    return false;
}

/* No shell expands the ~ in a file, or after a flag's '='. A relative path starts from the folder
 * of `file`, if the value came from one. */
static bool set_path(char path[PATH_MAX], const char *text, const char *file, struct error *err)
{
    if (text[0] == '~') {
        const char *home = getenv("HOME");
        if (!home || (text[1] && text[1] != '/'))
            return error_set(err, ERR_USAGE, "cannot expand '%s'; give the whole path", text);
        return path_format(path, err, "%s%s", home, text + 1);
    }
    if (file && strchr(text, '$'))
        return error_set(err, ERR_USAGE, "variables are not expanded in '%s'; give the whole path",
                         text);
    const char *slash = file && text[0] != '/' ? strrchr(file, '/') : NULL;
    return path_format(path, err, "%.*s%s", slash ? (int)(slash - file + 1) : 0, slash ? file : "",
                       text);
}

static bool key_apply(const struct key *key, struct config *config, const char *text,
                      const char *file, struct error *err)
{
    if (!text || !text[0])
        return error_set(err, ERR_USAGE, "--%s needs a value: %s", key->name,
                         key->value ? key->value : "true or false");
    return key->set ? key->set(config, text, err)
                    : set_path((char *)config + key->path_offset, text, file, err);
}

struct file_pass {
    struct config *config;
    bool seen[COUNT_OF(keys)];
};

static bool on_file_entry(void *context, const char *name, const char *value, struct error *err)
{
    struct file_pass *pass = context;
    struct suggestion nearest;
    const struct key *key;
    if (!key_find(name, &key, &nearest))
        return suggestion_refuse(&nearest, "key", err);
    if (key->flag_only)
        return error_set(err, ERR_USAGE, "'%s' works only as a flag", name);
    if (pass->seen[key - keys])
        return error_set(err, ERR_USAGE, "'%s' is set twice", name);
    pass->seen[key - keys] = true;
    return key_apply(key, pass->config, value, pass->config->file, err);
}

/* Applies the flag at argv[*index], and moves past it and its value. */
static bool apply_flag(struct config *config, int argc, char **argv, int *index, struct error *err)
{
    const char *word = argv[(*index)++];
    if (strcmp(word, "-h") == 0)
        word = "--help";
    if (strncmp(word, "--", 2) != 0)
        return error_set(err, ERR_USAGE, "unexpected argument '%s'; see --help", word);
    char name[64];
    const char *equals = strchr(word, '=');
    snprintf(name, sizeof name, "%.*s", (int)strcspn(word + 2, "="), word + 2);
    struct suggestion nearest;
    const struct key *key;
    if (!key_find(name, &key, &nearest))
        return nearest.name ? error_set(err, ERR_USAGE, "unknown flag --%s; did you mean --%s?",
                                        name, nearest.name)
                            : error_set(err, ERR_USAGE, "unknown flag --%s; see --help", name);
    const char *text = equals ? equals + 1 : key->value ? NULL : "true";
    if (!text && *index < argc && strncmp(argv[*index], "--", 2) != 0)
        text = argv[(*index)++];
    return key_apply(key, config, text, NULL, err);
}

/* Goes on after a failure, to reach --private-fd, and keeps the first. */
static bool apply_flags(struct config *config, int argc, char **argv, struct error *err)
{
    struct error later;
    bool ok = true;
    for (int index = 1; index < argc;)
        ok &= apply_flag(config, argc, argv, &index, ok ? err : &later);
    return ok;
}

bool config_load(struct config *config, int argc, char **argv, struct error *err)
{
    *config = (struct config){.private_fd = -1};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (keys[i].preset && !key_apply(&keys[i], config, keys[i].preset, NULL, err))
            return false;
    if (!apply_flags(config, argc, argv, err))
        return false;
    if (!config->file[0] || config->wants_help || config->wants_version)
        return true;
    struct file_pass pass = {.config = config};
    return config_file_read(config->file, on_file_entry, &pass, err) &&
           apply_flags(config, argc, argv, err);
}

void config_print_help(FILE *out)
{
    fputs("Usage: gtraind [FLAGS]\n\n"
          "Trains the jobs that gtrainctl submits, until SIGINT or SIGTERM. It logs to stderr.\n\n"
          "Flags:\n",
          out);
    for (const struct key *key = keys; key < keys + COUNT_OF(keys); key++) {
        fprintf(out, "  --%s%s%s\n      %s", key->name, key->value ? " " : "",
                key->value ? key->value : "", key->help);
        if (key->preset)
            fprintf(out, " (default %s)", key->preset);
        fputc('\n', out);
    }
    fputs("\nExamples:\n"
          "  gtraind\n"
          "  gtraind --self-test\n"
          "  gtraind --devices cpu:0,cpu:1 --memory-limit 4G\n"
          "  gtraind --state-dir /data/gtrain --listen off\n",
          out);
}
