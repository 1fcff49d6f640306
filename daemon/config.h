/* gtraind's settings. One table of keys drives the flags, the config file and --help. */
#pragma once

#include <stdio.h>

#include "base/paths.h"
#include "base/sockets.h"
#include "runtime/device.h"

struct config {
    char file[PATH_MAX]; /* A path is empty unless it was chosen. */
    char state_dir[PATH_MAX];
    char socket[PATH_MAX];
    bool listens;
    struct host_port listen;
    char devices[1024];
    size_t memory_limit;
    enum allocator_strategy allocator;
    bool sync;
    int private_fd; /* -1 unless the daemon is private. */
    bool wants_help, wants_version, wants_self_test;
    int64_t self_test_scale;
};

/* Defaults, then the file that --config names, then the flags. Even after a failure `private_fd`
 * is set, so that the failure can be sent there. */
MUST_CHECK bool config_load(struct config *config, int argc, char **argv, struct error *err);

void config_print_help(FILE *out);
