/* A blocking client of gtraind's control protocol; docs/protocol.md lists the methods.
 * Ownership: calls consume `params`, and the caller deletes every cJSON that they hand out.
 * Threads: one at a time for each client. Nothing here raises SIGPIPE or prints. */
#pragma once

#include <cjson/cJSON.h>
#include <limits.h>

#include "base/error.h"

struct gtrain_client;

/* `address` is HOST:PORT or [IPV6]:PORT. A malformed one is ERR_USAGE. */
MUST_CHECK bool gtrain_open_tcp(const char *address, struct gtrain_client **out, struct error *err);
MUST_CHECK bool gtrain_open_unix(const char *path, struct gtrain_client **out, struct error *err);

/* Takes a connected stream socket, such as one that leads to ssh, even when it fails. */
MUST_CHECK bool gtrain_open_socket(int fd, struct gtrain_client **out, struct error *err);

/* The daemon cancels this client's attached jobs. Accepts NULL. */
void gtrain_close(struct gtrain_client *client);

/* The first call on a connection; it gives up on a peer that stays silent. Only TCP needs `token`.
 */
MUST_CHECK bool gtrain_hello(struct gtrain_client *client, const char *token, struct error *err);

/* Whether the address that answered is a loopback one, whatever name led to it. */
bool gtrain_is_loopback(const struct gtrain_client *client);

/* False once the stream has ended or lost its place. A refusal by the daemon leaves it true. */
bool gtrain_is_connected(const struct gtrain_client *client);

/* Whether the daemon has said that it will be back in a moment, with its jobs. */
bool gtrain_daemon_restarts(const struct gtrain_client *client);

/* Once `fd` is readable, calls fail with ERR_CANCELLED and the connection is spent.
 * The caller keeps `fd`, which is never read; -1 turns this off. */
void gtrain_interrupt_on(struct gtrain_client *client, int fd);

/* `params` and `result` may be NULL. */
MUST_CHECK bool gtrain_call(struct gtrain_client *client, const char *method, cJSON *params,
                            cJSON **result, struct error *err);

/* The caller frees `data`, which is NULL for no bytes and after a failure. */
struct gtrain_bytes {
    void *data;
    size_t count;
};

/* The same, for a method whose reply is followed by as many raw bytes as its `bytes` says. */
MUST_CHECK bool gtrain_call_for_bytes(struct gtrain_client *client, const char *method,
                                      cJSON *params, cJSON **result, struct gtrain_bytes *bytes,
                                      struct error *err);

/* {"id": id}, or NULL without memory. */
cJSON *gtrain_job_params(int64_t id);

/* Calls a method that needs only a job's id. */
MUST_CHECK bool gtrain_call_on_job(struct gtrain_client *client, const char *method, int64_t id,
                                   cJSON **result, struct error *err);

/* The callbacks borrow their argument, and must not use the client. Either may be NULL. */
struct gtrain_watcher {
    void (*on_log)(void *context, const cJSON *line);
    void (*on_progress)(void *context, const cJSON *job);
    void *context;
    bool attaches; /* The job is cancelled if the connection ends. */
};

/* Succeeds once the job has ended, in whatever state, or the daemon has paused it.
 * `watcher` may be NULL. */
MUST_CHECK bool gtrain_wait(struct gtrain_client *client, int64_t id,
                            const struct gtrain_watcher *watcher, cJSON **job, struct error *err);

/* Copies a job's results into `folder`, which exists. No file there is replaced until all have
 * arrived and are on disk. `files` is an array of {name, bytes}. */
MUST_CHECK bool gtrain_fetch(struct gtrain_client *client, int64_t id, const char *folder,
                             cJSON **files, struct error *err);

/* The same, for the files in a reply of `fetch` that the caller has already. */
MUST_CHECK bool gtrain_fetch_listed(struct gtrain_client *client, int64_t id, const cJSON *listing,
                                    const char *folder, struct error *err);

/* Whether the daemon sees this very file or folder at `path`, and may read it for us. */
MUST_CHECK bool gtrain_can_read(struct gtrain_client *client, const char *path, bool *can,
                                struct error *err);

struct gtrain_upload_watcher {
    void (*on_sent)(void *context, uint64_t sent_bytes, uint64_t total_bytes);
    void *context;
};

/* Sends a file, or a folder with all that is not hidden in it, unless the daemon has it already.
 * `path` is absolute, and `remote` becomes its path on the daemon. `watcher` may be NULL. */
MUST_CHECK bool gtrain_upload(struct gtrain_client *client, const char *path,
                              const struct gtrain_upload_watcher *watcher, char remote[PATH_MAX],
                              struct error *err);
