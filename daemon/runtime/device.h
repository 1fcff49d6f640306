/* A device: streams, memory behind a caching allocator, and for a CPU its threads.
 * Ownership: a device_list owns its devices, and a device owns its streams and allocator.
 * Threads: any, unless a function says otherwise. */
#pragma once

#include "base/error.h"

enum device_type { DEVICE_CPU, DEVICE_CUDA };
enum stream_role { STREAM_COMPUTE, STREAM_COPY, STREAM_COLLECTIVE, STREAM_ROLES };
enum allocator_strategy { ALLOCATOR_GROW, ALLOCATOR_RESERVE, ALLOCATOR_DIRECT };
enum { MAX_DEVICES = 64 };

struct device;
struct stream;
struct team;

struct device_settings {
    const char *names;   /* "auto", or a list such as "cuda:0,cuda:1". */
    size_t memory_limit; /* Bytes for each device; 0 for its share of what the machine allows. */
    enum allocator_strategy allocator;
    unsigned cpu_threads; /* For all CPU devices together; 0 for cores_available(). */
};

struct device_list {
    struct device *devices[MAX_DEVICES];
    size_t count;
    struct error passed_over; /* Why "auto" left out a GPU or took the CPU; else ERR_NONE. */
    bool surprising;          /* The machine has a GPU that its user would expect to work. */
};

struct device_memory {
    size_t used_bytes, cached_bytes, peak_bytes, limit_bytes;
};

struct device_description {
    char text[256];
};

/* The only way to make a device, so that none exists without its allocator. */
MUST_CHECK bool device_list_open(struct device_list *list, const struct device_settings *settings,
                                 struct error *err);
void device_list_close(struct device_list *list); /* Also accepts a zeroed list. */

enum device_type device_type(const struct device *device);
const char *device_name(const struct device *device);  /* "cpu:0" */
const char *device_model(const struct device *device); /* The processor's own name. */
unsigned device_threads(const struct device *device);
struct device_description device_describe(struct device *device); /* For logs and reports. */
struct device_memory device_memory(struct device *device);
struct stream *device_stream(struct device *device, enum stream_role role);

/* What a job could get now: the limit less what is used, and no more than other programs have left.
 * A GPU that was too full to start is started here, which may take a second. */
size_t device_available_bytes(struct device *device);

/* Fails once the device can do no more work in this process, and says why. Never waits. */
MUST_CHECK bool device_check(const struct device *device, struct error *err);

/* Returns unused cached memory to the system. */
void device_trim(struct device *device);

/* Only inside an op on this stream. Host memory stays untouched until the op has ended.
 * STREAM_COLLECTIVE runs beside the others, so it has no team, and on a GPU no host copies. */
struct team *stream_team(struct stream *stream); /* NULL unless the device is a CPU. */
MUST_CHECK bool stream_upload(struct stream *stream, void *device_to, const void *host_from,
                              size_t bytes, struct error *err);
MUST_CHECK bool stream_download(struct stream *stream, void *host_to, const void *device_from,
                                size_t bytes, struct error *err);
MUST_CHECK bool stream_copy(struct stream *stream, void *device_to, const void *device_from,
                            size_t bytes, struct error *err);
MUST_CHECK bool stream_zero(struct stream *stream, void *device_to, size_t bytes,
                            struct error *err);

/* Waits for the work issued so far, so that its downloads have arrived. It idles a GPU. */
MUST_CHECK bool stream_finish(struct stream *stream, struct error *err);
