#include "config.h"

#include <stdlib.h>
#include <string.h>

#include "base/suggest.h"
#include "config_file.h"

static bool key_find(const char *name, const struct config_key **out, struct suggestion *nearest)
{
    *nearest = (struct suggestion){.typed = name};
    for (*out = config_keys; (*out)->name; ++*out) {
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

static bool add_path(struct plugin_paths *list, const char *text, const char *file,
                     struct error *err)
{
    char path[PATH_MAX] = "";
    if (!set_path(path, text, file, err))
        return false;
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(path, list->paths[i]) == 0) /* The flags are applied twice. */
            return true;
    if (list->count == MAX_PLUGINS)
        return error_set(err, ERR_USAGE, "a daemon loads at most %d plugins", MAX_PLUGINS);
    memcpy(list->paths[list->count++], path, sizeof path);
    return true;
}

static bool key_apply(const struct config_key *key, struct config *config, const char *text,
                      const char *file, struct error *err)
{
    if (!text || !text[0])
        return error_set(err, ERR_USAGE, "--%s needs a value: %s", key->name,
                         key->value ? key->value : "true or false");
    if (key->repeats)
        return add_path((void *)((char *)config + key->offset), text, file, err);
    return key->set ? key->set(key, config, text, err)
                    : set_path((char *)config + key->offset, text, file, err);
}

struct file_pass {
    struct config *config;
    bool seen[MAX_KEYS];
};

static bool on_file_entry(void *context, const char *name, const char *value, struct error *err)
{
    struct file_pass *pass = context;
    struct suggestion nearest;
    const struct config_key *key;
    if (!key_find(name, &key, &nearest))
        return suggestion_refuse(&nearest, "key", err);
    if (key->flag_only)
        return error_set(err, ERR_USAGE, "'%s' works only as a flag", name);
    if (pass->seen[key - config_keys] && !key->repeats)
        return error_set(err, ERR_USAGE, "'%s' is set twice", name);
    pass->seen[key - config_keys] = true;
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
    const struct config_key *key;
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
    memset(config, 0, sizeof *config);
    config->private_fd = -1;
    for (const struct config_key *key = config_keys; key->name; key++)
        if (key->preset && !key_apply(key, config, key->preset, NULL, err))
            return false;
    if (!apply_flags(config, argc, argv, err))
        return false;
    if (config->wants_help || config->wants_version ||
        (!config->file[0] && !user_config_find(config->file)))
        return true;
    struct file_pass pass = {.config = config};
    return config_file_read(config->file, on_file_entry, &pass, err) &&
           apply_flags(config, argc, argv, err);
}

const struct config_key *config_adopt(struct config *config, const struct config *fresh)
{
    const struct config_key *fixed = NULL;
    for (const struct config_key *key = config_keys; key->name; key++) {
        char *field = (char *)config + key->offset;
        const char *value = (const char *)fresh + key->offset;
        if (key->reloads)
            memcpy(field, value, key->bytes);
        else if (!key->flag_only && memcmp(field, value, key->bytes) != 0)
            fixed = key;
    }
    return fixed;
}

void config_print_help(FILE *out)
{
    fputs("Usage: gtraind [FLAGS]\n\n"
          "Trains the jobs that gtrainctl submits, until SIGINT or SIGTERM. It logs to stderr.\n"
          "SIGHUP reads the config file again.\n\n"
          "Flags:\n",
          out);
    for (const struct config_key *key = config_keys; key->name; key++) {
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
