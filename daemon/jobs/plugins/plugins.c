#include "jobs/plugins/plugins.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "jobs/plugins/declarations.h"
#include "jobs/plugins/kind.h"
#include "jobs/report.h"

enum { MAX_KINDS = 32, MAX_OPERATORS = 32, MAX_KIND_OPTIONS = 256 };

/* A kind with its own copy of the tables, for parts to add to. */
struct built_kind {
    struct job_kind kind;
    struct option_table table;
    struct option_spec specs[MAX_KIND_OPTIONS];
    struct plugin_part parts[MAX_OPERATORS];
};

struct plugins {
    const struct job_kind *kinds[MAX_KINDS + 1];
    struct built_kind *built[MAX_KINDS];
    size_t kind_count;
    struct built_kind *with_operators; /* NULL if no kind takes any. */
    struct library {
        void *handle;
        const char *name;
        char label[PATH_MAX + 128];
    } libraries[MAX_PLUGINS];
    size_t library_count;
};

static bool add_kind(struct plugins *p, const struct job_kind *pattern, struct built_kind **out,
                     struct error *err)
{
    if (p->kind_count == MAX_KINDS)
        return error_set(err, ERR_INPUT, "a daemon has at most %d kinds of job", MAX_KINDS);
    struct built_kind *b = calloc(1, sizeof *b);
    if (!b)
        return error_set(err, ERR_MEMORY, "no memory for a kind of job");
    b->kind = *pattern;
    b->kind.options = &b->table;
    b->kind.parts = b->parts;
    b->table = *pattern->options;
    b->table.specs = memcpy(b->specs, pattern->options->specs, b->table.count * sizeof *b->specs);
    p->built[p->kind_count] = *out = b;
    p->kinds[p->kind_count++] = &b->kind;
    return true;
}

static bool add_metrics(struct job_kind *kind, struct plugin_part *part, struct error *err)
{
    while (part->first_metric < JOB_MAX_METRICS && kind->metrics[part->first_metric])
        part->first_metric++;
    if (part->first_metric + part->metric_count > JOB_MAX_METRICS)
        return error_set(err, ERR_INPUT, "the kind '%s' has room for only %d more metrics",
                         kind->name, JOB_MAX_METRICS - part->first_metric);
    for (int i = 0, place = part->first_metric; i < part->metric_count; i++, place++) {
        bool is_taken = report_has_core_field(part->metrics[i]);
        for (int j = 0; j < place; j++)
            is_taken |= strcmp(kind->metrics[j], part->metrics[i]) == 0;
        if (is_taken)
            return error_set(err, ERR_INPUT, "the metric name '%s' is taken", part->metrics[i]);
        kind->metrics[place] = part->metrics[i];
    }
    return true;
}

/* Idle options are stored as null and read back as the defaults, which must be idle too. */
static bool is_idle(const void *owner, const void *values)
{
    const struct plugin_part *part = owner;
    return !part->is_on_by_default && !plugin_part_is_wanted(part, values);
}

static bool try_defaults(const struct option_table *table, struct plugin_part *part,
                         struct error *err)
{
    void *values = malloc(table->struct_bytes + 1);
    bool ok = values ? options_from_json(table, NULL, values, err) || error_prefix(err, "a default")
                     : error_set(err, ERR_MEMORY, "no memory for its options");
    part->is_on_by_default = ok && plugin_part_is_wanted(part, values);
    free(values);
    return ok;
}

static bool add_options(struct built_kind *b, struct plugin_part *part, struct error *err)
{
    part->options_offset = ROUND_UP(b->table.struct_bytes, alignof(max_align_t));
    b->table.struct_bytes = part->options_offset + part->options_size;
    for (const struct gtrain_option *row = part->options; row && row->size;) {
        struct option_spec spec;
        if (!plugin_read_option(part, &row, &spec, err))
            return false;
        if (options_find(&b->table, spec.name))
            return error_set(err, ERR_INPUT, "the kind '%s' has an option --%s already",
                             b->kind.name, spec.name);
        if (b->table.count == MAX_KIND_OPTIONS)
            return error_set(err, ERR_INPUT, "a kind has at most %d options", MAX_KIND_OPTIONS);
        spec.owner = part;
        spec.is_idle = is_idle;
        b->specs[b->table.count++] = spec;
    }
    return try_defaults(&b->table, part, err);
}

static bool add_part(struct built_kind *b, const struct plugin_part *part, struct error *err)
{
    if (b->kind.part_count == MAX_OPERATORS)
        return error_set(err, ERR_INPUT, "a daemon has at most %d operators", MAX_OPERATORS);
    for (size_t i = 0; i < b->kind.part_count; i++)
        if (strcmp(b->parts[i].name, part->name) == 0)
            return error_set(err, ERR_INPUT, "there is an operator '%s' already", part->name);
    struct plugin_part *kept = &b->parts[b->kind.part_count++];
    *kept = *part;
    return (add_metrics(&b->kind, kept, err) && add_options(b, kept, err)) ||
           error_prefix(err, "%s", part->name);
}

static bool add_plugin_kind(struct plugins *p, const struct plugin_part *part, struct error *err)
{
    struct built_kind *b;
    if (job_kind_find(p->kinds, part->name))
        return error_set(err, ERR_INPUT, "there is a kind '%s' already", part->name);
    if (!add_kind(p, &plugin_kind_pattern, &b, err))
        return false;
    b->kind.name = part->name;
    return add_part(b, part, err);
}

static bool add_declarations(struct plugins *p, const struct gtrain_plugin *plugin,
                             struct error *err)
{
    struct plugin_part part;
    for (const struct gtrain_kind *const *kind = plugin->kinds; kind && *kind; kind++) {
        if (!plugin_read_kind(*kind, &part, err))
            return false;
        part.plugin_name = plugin->name;
        if (!add_plugin_kind(p, &part, err))
            return false;
    }
    for (const struct gtrain_operator *const *hooks = plugin->operators; hooks && *hooks; hooks++) {
        if (!p->with_operators)
            return error_set(err, ERR_INPUT, "this daemon has no kind that takes operators");
        if (!plugin_read_operator(*hooks, &part, err))
            return false;
        part.plugin_name = plugin->name;
        if (!add_part(p->with_operators, &part, err))
            return false;
    }
    return true;
}

/* By its real path, since dlopen would look for a bare name among the system's libraries. Every
 * symbol is bound now, so that a missing one cannot end the daemon in the middle of a job. */
static bool open_library(const char *path, char real[PATH_MAX], void **handle, struct error *err)
{
    struct stat info;
    if (!realpath(path, real) || stat(real, &info) != 0)
        return error_set(err, ERR_INPUT, "%s", strerror(errno));
    if (!S_ISREG(info.st_mode))
        return error_set(err, ERR_INPUT, "it is not a file");
    if ((*handle = dlopen(real, RTLD_NOW | RTLD_LOCAL)))
        return true;
    const char *cause = dlerror();
    size_t length = strlen(real);
    bool repeats_path = strncmp(cause, real, length) == 0 && strncmp(cause + length, ": ", 2) == 0;
    return error_set(err, ERR_INPUT, "%s", repeats_path ? cause + length + 2 : cause);
}

static bool load(struct plugins *p, const char *path, struct error *err)
{
    struct library *library = &p->libraries[p->library_count];
    char real[PATH_MAX];
    if (!open_library(path, real, &library->handle, err))
        return false;
    for (const struct library *other = p->libraries; other < library; other++)
        if (other->handle == library->handle) /* Named by the config file and by a flag. */
            return true;
    const struct gtrain_plugin *given = dlsym(library->handle, "gtrain_plugin");
    struct gtrain_plugin plugin;
    if (!given)
        return error_set(err, ERR_INPUT, "it does not export the symbol 'gtrain_plugin'");
    if (!plugin_read(given, &plugin, err))
        return false;
    for (const struct library *other = p->libraries; other < library; other++)
        if (strcmp(other->name, plugin.name) == 0)
            return error_set(err, ERR_INPUT, "another of its name is loaded: %s", other->label);
    library->name = plugin.name;
    snprintf(library->label, sizeof library->label, "%.40s%s%.40s, from %s", plugin.name,
             plugin.version ? " " : "", plugin.version ? plugin.version : "", real);
    p->library_count++;
    return add_declarations(p, &plugin, err);
}

bool plugins_open(const struct plugin_paths *files, const struct job_kind *const *built_in,
                  struct plugins **out, struct error *err)
{
    struct plugins *p = calloc(1, sizeof *p);
    if (!p)
        return error_set(err, ERR_MEMORY, "no memory for the plugins");
    bool ok = true;
    for (const struct job_kind *const *kind = built_in; ok && *kind; kind++) {
        if ((*kind)->takes_operators)
            ok = add_kind(p, *kind, &p->with_operators, err);
        else
            p->kinds[p->kind_count++] = *kind;
    }
    for (size_t i = 0; ok && i < files->count; i++)
        ok = load(p, files->paths[i], err) ||
             error_prefix(err, "cannot load the plugin %s", files->paths[i]);
    if (ok)
        *out = p;
    else
        plugins_close(p);
    return ok;
}

void plugins_close(struct plugins *plugins)
{
    for (size_t i = 0; plugins && i < plugins->kind_count; i++)
        free(plugins->built[i]);
    free(plugins);
}

const struct job_kind *const *plugins_kinds(const struct plugins *plugins)
{
    return plugins->kinds;
}

const char *plugins_label(const struct plugins *plugins, size_t index)
{
    return index < plugins->library_count ? plugins->libraries[index].label : NULL;
}
