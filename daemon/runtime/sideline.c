#include "runtime/sideline.h"

#include "runtime/thread.h"

static void *sideline_main(void *argument)
{
    struct sideline *sideline = argument;
    sideline->failed = !sideline->work(sideline->context, &sideline->error);
    return NULL;
}

void sideline_start(struct sideline *sideline, const char *name, sideline_work *work, void *context)
{
    struct error ignored;
    *sideline = (struct sideline){.work = work, .context = context};
    sideline->has_thread = thread_start(&sideline->thread, name, sideline_main, sideline, &ignored);
}

bool sideline_finish(struct sideline *sideline, bool ok, struct error *err)
{
    if (sideline->has_thread)
        pthread_join(sideline->thread, NULL);
    else if (ok && sideline->work)
        sideline_main(sideline);
    if (ok && sideline->failed)
        *err = sideline->error;
    return ok && !sideline->failed;
}
