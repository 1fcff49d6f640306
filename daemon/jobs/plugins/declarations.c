#include "jobs/plugins/declarations.h"

#include <math.h>
#include <stdalign.h>
#include <string.h>

enum { MAX_OPTIONS_BYTES = 1 << 20, MAX_LABEL_LENGTH = 40, MAX_CHOICES_LENGTH = 90 };

/* Where a struct ended in revision 0. */
#define END_OF(type, last) (offsetof(type, last) + sizeof(((type *)0)->last))

/* Each of the ABI's structs starts with its size. */
static bool read_sized(void *to, size_t room, const void *from, size_t least, const char *type,
                       struct error *err)
{
    size_t size = *(const size_t *)from;
    if (size < least || size > room)
        return error_set(err, ERR_INPUT, "a struct %s gives its 'size' as %zu, not %zu", type, size,
                         room);
    memset(to, 0, room);
    memcpy(to, from, size);
    return true;
}

/* Names go into flags, JSON keys, file names and Prometheus labels. */
static bool check_name(const char *name, const char *what, char joiner, size_t longest,
                       struct error *err)
{
    bool ok = name && name[0] >= 'a' && name[0] <= 'z' && strlen(name) <= longest;
    for (const char *at = name; ok && *at; at++)
        ok = (*at >= 'a' && *at <= 'z') || (*at >= '0' && *at <= '9') || *at == joiner;
    return ok || error_set(err, ERR_INPUT,
                           "'%s' cannot name %s: use up to %zu small letters, digits and '%c', "
                           "with a letter first",
                           name ? name : "", what, longest, joiner);
}

bool plugin_read(const struct gtrain_plugin *given, struct gtrain_plugin *out, struct error *err)
{
    if (given->abi != GTRAIN_PLUGIN_ABI)
        return error_set(err, ERR_INPUT,
                         "it was built for plugin ABI %d, and this gtraind has ABI %d; build it "
                         "again with this gtrain's header",
                         given->abi, GTRAIN_PLUGIN_ABI);
    if (given->revision > GTRAIN_PLUGIN_REVISION)
        return error_set(err, ERR_INPUT,
                         "it needs revision %d of the plugin ABI, and this gtraind has %d; upgrade "
                         "gtrain, or build it again with this gtrain's header",
                         given->revision, GTRAIN_PLUGIN_REVISION);
    return read_sized(out, sizeof *out, given, END_OF(struct gtrain_plugin, operators),
                      "gtrain_plugin", err) &&
           check_name(out->name, "a plugin", '-', MAX_LABEL_LENGTH, err);
}

static bool check_part(struct plugin_part *part, const char *const *metrics, struct error *err)
{
    if (!part->device_types || part->device_types & ~(GTRAIN_DEVICE_CPU | GTRAIN_DEVICE_CUDA))
        return error_set(
            err, ERR_INPUT,
            "its 'device_types' must be GTRAIN_DEVICE_CPU, GTRAIN_DEVICE_CUDA or both");
    if (part->options_size > MAX_OPTIONS_BYTES)
        return error_set(err, ERR_INPUT, "its 'options_size' is over %d", MAX_OPTIONS_BYTES);
    for (int i = 0; i < GTRAIN_MAX_METRICS && metrics[i]; i++) {
        if (!check_name(metrics[i], "a metric", '_', MAX_LABEL_LENGTH, err))
            return false;
        part->metrics[part->metric_count++] = metrics[i];
    }
    return true;
}

#define SHARED_FIELDS(from)                                                                        \
    .name = (from).name, .help = (from).help ? (from).help : "",                                   \
    .device_types = (from).device_types, .checkpoint_version = (from).checkpoint_version,          \
    .options = (from).options, .options_size = (from).options_size, .prepare = (from).prepare,     \
    .open = (from).open, .save = (from).save, .close = (from).close

bool plugin_read_kind(const struct gtrain_kind *given, struct plugin_part *out, struct error *err)
{
    struct gtrain_kind kind;
    if (!read_sized(&kind, sizeof kind, given, END_OF(struct gtrain_kind, close), "gtrain_kind",
                    err) ||
        !check_name(kind.name, "a kind", '-', PLUGIN_NAME_LENGTH, err))
        return false;
    *out = (struct plugin_part){SHARED_FIELDS(kind), .kind = kind};
    const char *missing = !kind.open            ? "open"
                          : !kind.step          ? "step"
                          : !kind.save          ? "save"
                          : !kind.write_results ? "write_results"
                                                : NULL;
    if (missing)
        return error_set(err, ERR_INPUT, "the kind '%s' has no '%s'", kind.name, missing);
    return check_part(out, kind.metrics, err) || error_prefix(err, "the kind '%s'", kind.name);
}

bool plugin_read_operator(const struct gtrain_operator *given, struct plugin_part *out,
                          struct error *err)
{
    struct gtrain_operator hooks;
    if (!read_sized(&hooks, sizeof hooks, given, END_OF(struct gtrain_operator, after_step),
                    "gtrain_operator", err) ||
        !check_name(hooks.name, "an operator", '-', PLUGIN_NAME_LENGTH, err))
        return false;
    *out = (struct plugin_part){SHARED_FIELDS(hooks), .hooks = hooks};
    return check_part(out, hooks.metrics, err) ||
           error_prefix(err, "the operator '%s'", hooks.name);
}

static const struct option_form {
    enum option_type type;
    size_t bytes, alignment;
    const char *c_type, *zero;
} forms[] = {
    [GTRAIN_OPTION_FLAG] = {OPTION_FLAG, sizeof(bool), alignof(bool), "bool", "false"},
    [GTRAIN_OPTION_INT] = {OPTION_INT, sizeof(int64_t), alignof(int64_t), "int64_t", NULL},
    [GTRAIN_OPTION_NUMBER] = {OPTION_NUMBER, sizeof(double), alignof(double), "double", NULL},
    [GTRAIN_OPTION_CHOICE] = {OPTION_CHOICE, sizeof(int), alignof(int), "int", NULL},
    [GTRAIN_OPTION_TEXT] = {OPTION_TEXT, GTRAIN_TEXT_SIZE, 1, "char[GTRAIN_TEXT_SIZE]", NULL},
    [GTRAIN_OPTION_PATH] = {OPTION_PATH, GTRAIN_PATH_SIZE, 1, "char[GTRAIN_PATH_SIZE]", NULL},
};

_Static_assert((int)GTRAIN_TEXT_SIZE == OPTION_TEXT_BYTES && GTRAIN_PATH_SIZE == PATH_MAX,
               "the ABI is frozen");

static bool check_option(const struct plugin_part *part, const struct gtrain_option *o,
                         struct error *err)
{
    const double exact = 1e15; /* JSON carries no larger integer exactly. */
    if (o->type < GTRAIN_OPTION_FLAG || o->type >= (int)COUNT_OF(forms))
        return error_set(err, ERR_INPUT, "it has no known 'type'");
    const struct option_form *form = &forms[o->type];
    if (o->field_size != form->bytes || o->offset % form->alignment)
        return error_set(err, ERR_INPUT, "its field must be of the type %s", form->c_type);
    if (o->offset > part->options_size || o->field_size > part->options_size - o->offset)
        return error_set(err, ERR_INPUT, "its field lies beyond 'options_size'");
    if (form->type == OPTION_CHOICE &&
        (!o->choices || !o->choices[0] || strlen(o->choices) > MAX_CHOICES_LENGTH))
        return error_set(err, ERR_INPUT, "it needs 'choices', of up to %d bytes",
                         MAX_CHOICES_LENGTH);
    if ((form->type == OPTION_INT || form->type == OPTION_NUMBER) && !(o->min < o->max))
        return error_set(err, ERR_INPUT, "its 'min' must be below its 'max'");
    return form->type != OPTION_INT || fmax(-o->min, o->max) <= exact ||
           error_set(err, ERR_INPUT, "its 'min' and 'max' must be within 10^15 of zero");
}

bool plugin_read_option(const struct plugin_part *part, const struct gtrain_option **row,
                        struct option_spec *out, struct error *err)
{
    struct gtrain_option o;
    if (!read_sized(&o, sizeof o, *row, END_OF(struct gtrain_option, help), "gtrain_option", err) ||
        !check_name(o.name, "an option", '-', MAX_LABEL_LENGTH, err))
        return false;
    if (!check_option(part, &o, err))
        return error_prefix(err, "--%s", o.name);
    *row = (const struct gtrain_option *)((const char *)*row + o.size);
    *out = (struct option_spec){.name = o.name,
                                .type = forms[o.type].type,
                                .offset = part->options_offset + o.offset,
                                .min = o.min,
                                .max = o.max,
                                .choices = o.type == GTRAIN_OPTION_CHOICE ? o.choices : NULL,
                                .preset = o.preset ? o.preset : forms[o.type].zero,
                                .help = o.help ? o.help : ""};
    return true;
}
