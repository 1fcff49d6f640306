/* Turns the text of a device list into devices. */
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "runtime/backend.h"
#include "runtime/machine.h"
#include "runtime/team.h"

/* The rest is for photographs, the daemon itself and other programs. */
enum { CPU_MEMORY_PERCENT = 80 };

struct span {
    const char *text;
    int length;
};

struct choice {
    int cpu_numbers[MAX_DEVICES];
    size_t cpu_count;
};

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
    if (device_number(name, "cuda") >= 0)
        return error_set(err, ERR_DEVICE,
                         "cannot use %.*s: this build has no CUDA support; use auto or cpu:0",
                         name.length, name.text);
    int number = device_number(name, "cpu");
    if (number < 0)
        return error_set(err, ERR_USAGE,
                         "'%.*s' is not a device: give auto alone, or a list such as cpu:0,cpu:1 "
                         "with numbers below %d",
                         name.length, name.text, MAX_DEVICES);
    for (size_t i = 0; i < choice->cpu_count; i++)
        if (choice->cpu_numbers[i] == number)
            return error_set(err, ERR_USAGE, "the device list names cpu:%d twice", number);
    choice->cpu_numbers[choice->cpu_count++] = number;
    return true;
}

static bool choice_parse(struct choice *choice, const char *names, struct error *err)
{
    if (!names || span_equals(span_trimmed(names, strlen(names)), "auto"))
        names = "cpu:0";
    for (;;) {
        size_t length = strcspn(names, ",");
        if (!choice_add(choice, span_trimmed(names, length), err))
            return false;
        if (!names[length])
            return true;
        names += length + 1;
    }
}

bool device_list_open(struct device_list *list, const struct device_settings *settings,
                      struct error *err)
{
    *list = (struct device_list){0};
    struct choice choice = {0};
    if (!choice_parse(&choice, settings->names, err))
        return false;

    size_t count = choice.cpu_count;
    size_t threads = settings->cpu_threads ? settings->cpu_threads : cores_available();
    size_t default_bytes = memory_available_bytes() / 100 * CPU_MEMORY_PERCENT;
    for (size_t i = 0; i < count; i++) {
        struct device_spec spec = {
            .limit_bytes = settings->memory_limit ? settings->memory_limit : default_bytes / count,
            .allocator = settings->allocator,
        };
        snprintf(spec.name, sizeof spec.name, "cpu:%d", choice.cpu_numbers[i]);
        size_t share = threads / count + (i < threads % count);
        if (!cpu_backend_open(&spec, (unsigned)MAX(share, 1), err) ||
            !device_list_add(list, &spec, err)) {
            device_list_close(list);
            return error_prefix(err, "%s", spec.name);
        }
    }
    return true;
}
