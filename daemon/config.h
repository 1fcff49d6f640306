/* gtraind's settings. One table of keys drives the flags, the config file and --help. */
#pragma once

#include <stdio.h>

#include "base/paths.h"
#include "base/sockets.h"
#include "jobs/plugins/plugins.h"
#include "jobs/queue.h"

struct config {
    char file[PATH_MAX]; /* A path is empty unless it was chosen. */
    char state_dir[PATH_MAX];
    char socket[PATH_MAX];
    bool listens;
    struct host_port listen;
    bool serves_http, http_is_auto;
    struct host_port http;
    char http_names[1024];
    char devices[1024];
    size_t memory_limit;
    enum allocator_strategy allocator;
    mode_t socket_mode;
    struct plugin_paths plugins;
    struct queue_policy policy; /* A reload changes this and the next, and nothing else. */
    double stop_timeout_seconds;
    int private_fd; /* -1 unless the daemon is private. */
    bool wants_help, wants_version, wants_kinds, wants_self_test;
    int64_t self_test_scale;
};

struct config_key {
    const char *name;
    const char *value; /* As --help shows it; NULL for a switch. */
    const char *preset;
    const char *help;
    bool flag_only; /* Not a key of the config file. */
    bool reloads;   /* On SIGHUP. */
    bool repeats;   /* Each value is a path, and joins a struct plugin_paths. */

    /* Reads the value into the field at `offset`, of `bytes`. NULL for a path. */
    bool (*set)(const struct config_key *key, struct config *config, const char *text,
                struct error *err);
    size_t offset, bytes;
};

enum { MAX_KEYS = 64 };

extern const struct config_key config_keys[]; /* Ends with a NULL name. */

/* Defaults, then the file that --config names or else the user's own, then the flags. Even after a
 * failure `private_fd` is set, so that the failure can be sent there. */
MUST_CHECK bool config_load(struct config *config, int argc, char **argv, struct error *err);

/* Takes what may change from `fresh`. Returns a key that differs but needs a restart, or NULL. */
const struct config_key *config_adopt(struct config *config, const struct config *fresh);

void config_print_help(FILE *out);
