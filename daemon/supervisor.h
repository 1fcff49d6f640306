/* What the daemon tells systemd, and takes from it. Without systemd, all of it does nothing.
 * Threads: the loop's. */
#pragma once

#include "net/listener.h"

/* Starts zeroed. */
struct supervisor {
    struct queue *queue;
    uv_timer_t watchdog; /* .data is set once it needs closing. */
    char status[640];    /* As last sent. */
};

/* The sockets of a socket unit: at most one Unix and one TCP. */
MUST_CHECK bool supervisor_take_sockets(struct passed_sockets *passed, struct error *err);

bool supervisor_is_present(const struct passed_sockets *passed);

/* Says that the daemon serves, and from then on that it lives: until a job's step is stuck. */
void supervisor_open(struct supervisor *supervisor, uv_loop_t *loop, struct queue *queue);
void supervisor_report(struct supervisor *supervisor, const struct queue_health *health);
void supervisor_close(struct supervisor *supervisor, bool restarting);

/* Becomes a new process with the same id, arguments and passed sockets. Returns if it cannot. */
void supervisor_restart(char **argv, const struct passed_sockets *passed, struct error *err);
