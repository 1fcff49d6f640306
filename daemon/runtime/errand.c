#include "runtime/errand.h"

#include "runtime/thread.h"

static void *errand_main(void *argument)
{
    struct errand *errand = argument;
    errand->failed = !errand->work(errand->context, &errand->error);
    return NULL;
}

void errand_start(struct errand *errand, const char *name, errand_work *work, void *context)
{
    struct error ignored;
    *errand = (struct errand){.work = work, .context = context};
    errand->has_thread = thread_start(&errand->thread, name, errand_main, errand, &ignored);
}

bool errand_finish(struct errand *errand, bool ok, struct error *err)
{
    if (errand->has_thread)
        pthread_join(errand->thread, NULL);
    else if (ok && errand->work)
        errand_main(errand);
    if (ok && errand->failed)
        *err = errand->error;
    return ok && !errand->failed;
}
