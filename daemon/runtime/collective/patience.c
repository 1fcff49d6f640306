#include "runtime/collective/patience.h"

#include <math.h>
#include <sched.h>
#include <stdlib.h>
#include <time.h>

#include "runtime/processor.h"

static const double TIMEOUT_SECONDS = 60, SPIN_SECONDS = 20e-6, YIELD_SECONDS = 3e-3;

bool environment_positive(const char *name, double *value, struct error *err)
{
    const char *text = getenv(name);
    if (!text || !text[0])
        return true;
    char *rest;
    *value = strtod(text, &rest);
    return (!*rest && *value > 0 && isfinite(*value)) ||
           error_set(err, ERR_USAGE, "%s is '%s', and must be a positive number", name, text);
}

bool patience_timeout(double *seconds, struct error *err)
{
    *seconds = TIMEOUT_SECONDS;
    return environment_positive("GTRAIN_COLLECTIVE_TIMEOUT", seconds, err);
}

void patience_pause(double waited_seconds, bool eager)
{
    if (eager && waited_seconds < SPIN_SECONDS) {
        for (int i = 0; i < 8; i++)
            processor_relax();
    } else if (eager && waited_seconds < YIELD_SECONDS) {
        sched_yield(); /* The awaited thread may need this very core. */
    } else {
        double seconds = CLAMP(waited_seconds / 64, 50e-6, 2e-3);
        nanosleep(&(struct timespec){.tv_nsec = (long)(1e9 * seconds)}, NULL);
    }
}
