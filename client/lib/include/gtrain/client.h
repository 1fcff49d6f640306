/* A blocking client of gtraind's control protocol; docs/protocol.md lists the methods.
 * Build with `pkg-config --cflags --libs gtrain-client`.
 * Errors: a call that returns false has filled `err`.
 * Ownership: calls consume `params`, and the caller deletes every cJSON that they hand out.
 * Threads: one at a time for each client. Nothing here raises SIGPIPE or prints. */
#pragma once

#include <cjson/cJSON.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

#define GTRAIN_CLIENT_CHECK __attribute__((warn_unused_result))

enum { GTRAIN_CLIENT_PATH_BYTES = 4096 };

/* The protocol's `data.code`. GTRAIN_CLIENT_NOT_FOUND from an open means that no daemon listens. */
enum gtrain_client_code {
    GTRAIN_CLIENT_USAGE = 1,
    GTRAIN_CLIENT_INPUT,
    GTRAIN_CLIENT_IO,
    GTRAIN_CLIENT_MEMORY,
    GTRAIN_CLIENT_DEVICE,
    GTRAIN_CLIENT_CANCELLED,
    GTRAIN_CLIENT_NOT_FOUND,
    GTRAIN_CLIENT_DENIED,
};

struct gtrain_client_error {
    enum gtrain_client_code code;
    char text[512];
};

#ifndef GTRAIN_CLIENT_HAS_ERROR_TYPE /* gtrain's own programs have one with the same layout. */
typedef struct gtrain_client_error gtrain_client_error;
#endif

struct gtrain_client;

/* The socket of the user's own daemon, unless only the system's is there. */
GTRAIN_CLIENT_CHECK bool gtrain_default_socket(char path[GTRAIN_CLIENT_PATH_BYTES],
                                               gtrain_client_error *err);

/* `address` is HOST:PORT or [IPV6]:PORT. A malformed one is GTRAIN_CLIENT_USAGE. */
GTRAIN_CLIENT_CHECK bool gtrain_open_tcp(const char *address, struct gtrain_client **out,
                                         gtrain_client_error *err);
GTRAIN_CLIENT_CHECK bool gtrain_open_unix(const char *path, struct gtrain_client **out,
                                          gtrain_client_error *err);

/* Takes a connected stream socket, such as one that leads to ssh, even when it fails. */
GTRAIN_CLIENT_CHECK bool gtrain_open_socket(int fd, struct gtrain_client **out,
                                            gtrain_client_error *err);

/* The daemon cancels this client's attached jobs. Accepts NULL. */
void gtrain_close(struct gtrain_client *client);

/* The first call on a connection. It gives up on a silent peer. Only TCP needs `token`. */
GTRAIN_CLIENT_CHECK bool gtrain_hello(struct gtrain_client *client, const char *token,
                                      gtrain_client_error *err);

/* Whether the address that answered is a loopback one, whatever name led to it. */
bool gtrain_is_loopback(const struct gtrain_client *client);

/* False once the stream has ended or lost its place. A refusal by the daemon leaves it true. */
bool gtrain_is_connected(const struct gtrain_client *client);

/* Whether a daemon that goes away should be back in a moment, with its jobs. */
bool gtrain_daemon_restarts(const struct gtrain_client *client);

/* Once `fd` is readable, calls fail with GTRAIN_CLIENT_CANCELLED and the connection is spent.
 * The caller keeps `fd`, which is never read; -1 turns this off. */
void gtrain_interrupt_on(struct gtrain_client *client, int fd);

/* `params` and `result` may be NULL. */
GTRAIN_CLIENT_CHECK bool gtrain_call(struct gtrain_client *client, const char *method,
                                     cJSON *params, cJSON **result, gtrain_client_error *err);

/* The caller frees `data`, which is NULL for no bytes and after a failure. */
struct gtrain_bytes {
    void *data;
    size_t count;
};

/* The same, for a method whose reply is followed by as many raw bytes as its `bytes` says. */
GTRAIN_CLIENT_CHECK bool gtrain_call_for_bytes(struct gtrain_client *client, const char *method,
                                               cJSON *params, cJSON **result,
                                               struct gtrain_bytes *bytes,
                                               gtrain_client_error *err);

/* {"id": id}, or NULL without memory. */
cJSON *gtrain_job_params(int64_t id);

/* Calls a method that needs only a job's id. */
GTRAIN_CLIENT_CHECK bool gtrain_call_on_job(struct gtrain_client *client, const char *method,
                                            int64_t id, cJSON **result, gtrain_client_error *err);

/* The callbacks borrow their argument, and must not use the client. Either may be NULL. */
struct gtrain_watcher {
    void (*on_log)(void *context, const cJSON *line);
    void (*on_progress)(void *context, const cJSON *job);
    void *context;
    bool attaches; /* The job is cancelled if the connection ends. */
};

/* Succeeds once the job has ended, in whatever state, or the daemon has paused it.
 * `watcher` may be NULL. */
GTRAIN_CLIENT_CHECK bool gtrain_wait(struct gtrain_client *client, int64_t id,
                                     const struct gtrain_watcher *watcher, cJSON **job,
                                     gtrain_client_error *err);

/* Copies a job's results into `folder`, which exists. No file there is replaced until all have
 * arrived and are on disk. `files` is an array of {name, bytes}. */
GTRAIN_CLIENT_CHECK bool gtrain_fetch(struct gtrain_client *client, int64_t id, const char *folder,
                                      cJSON **files, gtrain_client_error *err);

/* The same, for the files in a reply of `fetch` that the caller has already. */
GTRAIN_CLIENT_CHECK bool gtrain_fetch_listed(struct gtrain_client *client, int64_t id,
                                             const cJSON *listing, const char *folder,
                                             gtrain_client_error *err);

struct gtrain_upload_watcher {
    void (*on_sent)(void *context, uint64_t sent_bytes, uint64_t total_bytes);
    void *context;
};

/* `remote` becomes the daemon's name for the file or folder at the absolute `path`. That is `path`
 * itself if the daemon may read it there, or if this machine lacks it. Otherwise, or if `forces`,
 * all in it that is not hidden is uploaded, once; a .json file takes its folder along. `watcher`
 * may be NULL. */
GTRAIN_CLIENT_CHECK bool gtrain_deliver(struct gtrain_client *client, const char *path, bool forces,
                                        const struct gtrain_upload_watcher *watcher,
                                        char remote[GTRAIN_CLIENT_PATH_BYTES],
                                        gtrain_client_error *err);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
