#include "splat/site.h"

#include <string.h>

#include "runtime/transfer.h"

bool site_open(struct site *site, const struct job_devices *devices, size_t place,
               struct error *err)
{
    *site = (struct site){.scope = devices->scope,
                          .device = devices->devices[place],
                          .account = devices->accounts[place],
                          .stream = device_stream(devices->devices[place], STREAM_COMPUTE),
                          .place = place};
    return kernels_choose(site->device, &site->kernels, err);
}

bool site_give_up(const struct site *site, struct error *err)
{
    struct error first;
    scope_cancel(site->scope);
    if (!scope_wait(site->scope, &first) && first.code != ERR_CANCELLED)
        *err = first;
    return false;
}

static bool push_on_stream(const struct site *site, enum stream_role stream, const char *name,
                           op_function *run, const void *args, size_t args_bytes,
                           struct access access, struct error *err)
{
    struct op op = {.name = name,
                    .device = site->device,
                    .stream = stream,
                    .run = run,
                    .arguments = args,
                    .argument_bytes = args_bytes};
    memcpy(op.reads, access.reads, sizeof access.reads);
    memcpy(op.writes, access.writes, sizeof access.writes);
    return scope_push(site->scope, &op, err) || site_give_up(site, err);
}

bool site_push(const struct site *site, const char *name, op_function *run, const void *args,
               size_t args_bytes, struct access access, struct error *err)
{
    return push_on_stream(site, STREAM_COMPUTE, name, run, args, args_bytes, access, err);
}

bool site_upload(const struct site *site, void *device_to, const void *host_from, size_t bytes,
                 struct variable *written, struct error *err)
{
    struct transfer t = {device_to, host_from, bytes};
    return site_push(site, "copy", transfer_upload, &t, sizeof t,
                     (struct access){.writes = {written}}, err) &&
           scope_wait_variable(site->scope, written, err);
}

bool site_prefetch(const struct site *site, void *device_to, const void *host_from, size_t bytes,
                   struct variable *written, struct error *err)
{
    struct transfer t = {device_to, host_from, bytes};
    return push_on_stream(site, STREAM_COPY, "prefetch", transfer_upload, &t, sizeof t,
                          (struct access){.writes = {written}}, err);
}

bool site_download(const struct site *site, void *host_to, const void *device_from, size_t bytes,
                   struct variable *read, struct error *err)
{
    struct transfer t = {host_to, device_from, bytes};
    return site_push(site, "copy", transfer_download, &t, sizeof t,
                     (struct access){.reads = {read}}, err) &&
           scope_wait_variable(site->scope, read, err);
}

bool site_zero(const struct site *site, void *device_to, size_t bytes, struct variable *written,
               struct error *err)
{
    struct transfer t = {.to = device_to, .bytes = bytes};
    return site_push(site, "copy", transfer_zero, &t, sizeof t,
                     (struct access){.writes = {written}}, err);
}

bool site_reserve(const struct site *site, struct buffer *buffer, size_t bytes,
                  struct variable *user, struct error *err)
{
    if (buffer->block && buffer_bytes(buffer) >= bytes)
        return true;
    return scope_wait_variable(site->scope, user, err) &&
           buffer_reserve(buffer, site->account, site->stream, bytes, err);
}
