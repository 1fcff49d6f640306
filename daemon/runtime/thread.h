#pragma once

#include <pthread.h>

#include "base/error.h"

/* Starts a joinable thread with a roomy stack, whatever `ulimit -s` says, and with outside signals
 * blocked. Debuggers and `top` show the first 15 bytes of `name`. */
MUST_CHECK bool thread_start(pthread_t *thread, const char *name, void *(*run)(void *),
                             void *argument, struct error *err);

/* For a thread that wakes often and shares a core with a busy one. From Linux 6.12, a short time
 * slice lets it cut in at once; it gets no larger share. Only a hint. */
void thread_ask_for_prompt_turns(void);
