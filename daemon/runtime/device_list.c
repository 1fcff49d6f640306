/* Turns the text of a device list into devices. */
#include <ctype.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "runtime/backend.h"
#include "runtime/launch.h"
#include "runtime/machine.h"
#include "runtime/team.h"

/* The rest is for photographs, the daemon itself and other programs. */
enum { CPU_MEMORY_PERCENT = 80 };

struct span {
    const char *text;
    int length;
};

struct pick {
    enum device_type type;
    int number;
};

struct choice {
    struct pick picks[MAX_DEVICES];
    size_t count, cpu_count;
};

static const char *type_name(enum device_type type) { return type == DEVICE_CPU ? "cpu" : "cuda"; }

static struct span span_trimmed(const char *text, size_t length)
{
    while (length && isspace((unsigned char)text[0]))
        text++, length--;
    while (length && isspace((unsigned char)text[length - 1]))
        length--;
    return (struct span){text, (int)MIN(length, INT32_MAX)};
}

static bool span_equals(struct span span, const char *word)
{
    return (size_t)span.length == strlen(word) && memcmp(span.text, word, strlen(word)) == 0;
}

/* The N of "TYPE:N", 0 for a bare "TYPE", and -1 for anything else. */
static int device_number(struct span name, const char *type)
{
    if (span_equals(name, type))
        return 0;
    int colon = (int)strlen(type), number = 0;
    if (name.length < colon + 2 || memcmp(name.text, type, strlen(type)) != 0 ||
        name.text[colon] != ':')
        return -1;
    for (int i = colon + 1; i < name.length; i++) {
        number = 10 * number + (name.text[i] - '0');
        if (!isdigit((unsigned char)name.text[i]) || number >= MAX_DEVICES)
            return -1;
    }
    return number;
}

static bool choice_add(struct choice *choice, struct span name, struct error *err)
{
    struct pick pick = {DEVICE_CUDA, device_number(name, "cuda")};
    if (pick.number < 0)
        pick = (struct pick){DEVICE_CPU, device_number(name, "cpu")};
    if (pick.number < 0)
        return error_set(err, ERR_USAGE,
                         "'%.*s' is not a device: give auto alone, or a list such as cuda:0,cuda:1 "
                         "or cpu:0,cpu:1 with numbers below %d",
                         name.length, name.text, MAX_DEVICES);
    for (size_t i = 0; i < choice->count; i++)
        if (choice->picks[i].type == pick.type && choice->picks[i].number == pick.number)
            return error_set(err, ERR_USAGE, "the device list names %s:%d twice",
                             type_name(pick.type), pick.number);
    if (choice->count == MAX_DEVICES)
        return error_set(err, ERR_USAGE, "the device list names over %d devices", MAX_DEVICES);
    choice->picks[choice->count++] = pick;
    choice->cpu_count += pick.type == DEVICE_CPU;
    return true;
}

static bool choice_parse(struct choice *choice, const char *names, struct error *err)
{
    for (;;) {
        size_t length = strcspn(names, ",");
        if (!choice_add(choice, span_trimmed(names, length), err))
            return false;
        if (!names[length])
            return true;
        names += length + 1;
    }
}

/* The ranks of a launch share the machine's cores, unless the launcher has bound each to its own.
 */
static size_t cores_of_this_rank(void)
{
    size_t ranks = launch_place_of_daemon().local_size;
    cpu_set_t allowed;
    bool bound = sched_getaffinity(0, sizeof allowed, &allowed) == 0 &&
                 (size_t)CPU_COUNT(&allowed) * ranks <= (size_t)sysconf(_SC_NPROCESSORS_ONLN);
    return cores_available() / (bound ? 1 : ranks);
}

/* Gives the CPU device that comes next in the list its share of the cores and the memory. */
static bool open_cpu(struct device_spec *spec, const struct device_list *list, size_t cpu_count,
                     const struct device_settings *settings, struct error *err)
{
    size_t earlier = 0;
    for (size_t i = 0; i < list->count; i++)
        earlier += device_type(list->devices[i]) == DEVICE_CPU;
    size_t threads = settings->cpu_threads ? settings->cpu_threads : cores_of_this_rank();
    size_t share = threads / cpu_count + (earlier < threads % cpu_count);
    if (!spec->limit_bytes)
        spec->limit_bytes = memory_available_bytes() / 100 * CPU_MEMORY_PERCENT / cpu_count /
                            launch_place_of_daemon().local_size;
    return cpu_backend_open(spec, (unsigned)MAX(share, 1), err);
}

/* Every device comes through here, however it was named or found. */
static bool add_device(struct device_list *list, struct pick pick, size_t cpu_count,
                       const struct device_settings *settings, struct error *err)
{
    struct device_spec spec = {.limit_bytes = settings->memory_limit,
                               .allocator = settings->allocator};
    snprintf(spec.name, sizeof spec.name, "%s:%d", type_name(pick.type), pick.number);
    bool ok = pick.type == DEVICE_CPU ? open_cpu(&spec, list, cpu_count, settings, err)
                                      : cuda_backend_open(&spec, pick.number, list, err);
    return (ok && device_list_add(list, &spec, err)) ||
           error_prefix(err, "cannot use %s", spec.name);
}

static bool add_discovered(struct device_list *list, const struct device_settings *settings,
                           struct error *err)
{
    int count;
    if (!cuda_count_gpus(&count, &list->surprising, &list->passed_over))
        count = 0;
    struct launch_place place = launch_place_of_daemon(); /* A rank starts only its own GPU. */
    int first = place.size > 1 && count ? (int)place.local_rank % count : 0;
    for (int number = first; number < MIN(count, place.size > 1 ? first + 1 : MAX_DEVICES);
         number++)
        if (!add_device(list, (struct pick){DEVICE_CUDA, number}, 0, settings, &list->passed_over))
            list->surprising = true;
    if (list->count)
        return true;
    error_format_prefix(&list->passed_over, "using the CPU");
    return add_device(list, (struct pick){DEVICE_CPU, 0}, 1, settings, err);
}

static bool add_named(struct device_list *list, const struct device_settings *settings,
                      struct error *err)
{
    struct choice choice = {0};
    bool ok = choice_parse(&choice, settings->names, err);
    for (size_t i = 0; ok && i < choice.count; i++)
        ok = add_device(list, choice.picks[i], choice.cpu_count, settings, err);
    return ok;
}

bool device_list_open(struct device_list *list, const struct device_settings *settings,
                      struct error *err)
{
    *list = (struct device_list){0};
    const char *names = settings->names;
    bool automatic = !names || span_equals(span_trimmed(names, strlen(names)), "auto");
    if (automatic ? add_discovered(list, settings, err) : add_named(list, settings, err))
        return true;
    device_list_close(list);
    return false;
}
