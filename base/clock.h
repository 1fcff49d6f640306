#pragma once

#include <time.h>

/* Seconds since an arbitrary moment; never runs backwards. */
static inline double clock_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* A time by clock_seconds, for the calls that wait on CLOCK_MONOTONIC. */
static inline struct timespec clock_timespec(double seconds)
{
    struct timespec at = {(time_t)seconds, 0};
    at.tv_nsec = (long)(1e9 * (seconds - (double)at.tv_sec));
    return at;
}
