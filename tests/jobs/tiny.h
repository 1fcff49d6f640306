/* A job kind for tests: each step adds its number to a sum in device memory. Its options make it
 * slow, talkative, greedy or broken. Its input is any path that exists; if that is a FIFO, loading
 * waits until something opens the other end.
 * Results: sum.txt, and pattern.bin, whose byte i is i % 251. */
#pragma once

#include "runtime/job_kind.h"

extern const struct job_kind tiny_job_kind;
