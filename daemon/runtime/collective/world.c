#include "runtime/world.h"

#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "runtime/collective/mpi_module.h"
#include "runtime/collective/patience.h"

enum { LEADER_TIMEOUTS = 30 };

static const double FAILURE_SEND_SECONDS = 0.5;

struct world {
    const struct mpi_module *module;
    struct mpi *mpi;
    int rank, size;
    double timeout_seconds;
    pthread_mutex_t lock; /* For the failure and its channel. */
    struct error failure;
};

/* It lies beside gtraind in a build, and in the libraries' folder once installed. */
static bool load_module(const struct mpi_module **out, struct error *err)
{
    static const char *const folders[] = {"runtime", MPI_MODULE_FOLDER};
    char program[PATH_MAX] = "", path[2 * PATH_MAX];
    const char *home =
        readlink("/proc/self/exe", program, sizeof program - 1) > 0 ? dirname(program) : ".";
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        snprintf(path, sizeof path, "%s/%s/%s", home, folders[i], MPI_MODULE_FILE);
        if (access(path, F_OK) != 0)
            continue;
        /* Global, because MPI's own plug-ins look for its symbols. It can never be unloaded. */
        void *library = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
        *out = library ? dlsym(library, MPI_MODULE_SYMBOL) : NULL;
        return *out || error_set(err, ERR_DEVICE, "cannot load MPI: %s", dlerror());
    }
    return error_set(err, ERR_DEVICE,
                     "this build has no MPI support (%s is missing); install libopenmpi-dev or "
                     "libmpich-dev, and build again with -Dmpi=enabled",
                     MPI_MODULE_FILE);
}

static bool succeeded(const char *error, struct error *err)
{
    return !error || error_set(err, ERR_DEVICE, "MPI: %s", error);
}

bool world_open(struct world **out, struct error *err)
{
    struct world *w = calloc(1, sizeof *w);
    if (!w)
        return error_set(err, ERR_MEMORY, "no host memory for MPI");
    pthread_mutex_init(&w->lock, NULL);
    bool ok = patience_timeout(&w->timeout_seconds, err) && load_module(&w->module, err) &&
              succeeded(w->module->open(&w->mpi, &w->rank, &w->size), err);
    if (ok && w->size > MAX_RANKS)
        ok = error_set(err, ERR_USAGE, "the launch has %d ranks, and the limit is %d", w->size,
                       MAX_RANKS);
    if (ok)
        *out = w;
    else
        free(w);
    return ok;
}

void world_close(struct world *w)
{
    if (!w || w->failure.code != ERR_NONE) /* MPI may still be sending from it. */
        return;
    w->module->close(w->mpi);
    pthread_mutex_destroy(&w->lock);
    free(w);
}

unsigned world_rank(const struct world *w) { return w ? (unsigned)w->rank : 0; }
unsigned world_size(const struct world *w) { return w ? (unsigned)w->size : 1; }

bool world_check(struct world *w, struct error *err)
{
    pthread_mutex_lock(&w->lock);
    if (w->failure.code == ERR_NONE) {
        struct error told;
        int peer;
        if (succeeded(w->module->take(w->mpi, CHANNEL_FAILURE, &told, sizeof told, &peer),
                      &w->failure) &&
            peer >= 0)
            error_format(&w->failure, told.code, "rank %d: %.*s", peer, (int)sizeof told.text - 1,
                         told.text);
    }
    bool ok = w->failure.code == ERR_NONE;
    if (!ok)
        *err = w->failure;
    pthread_mutex_unlock(&w->lock);
    return ok;
}

void world_fail(struct world *w, const struct error *cause)
{
    struct error earlier;
    if (!world_check(w, &earlier))
        return;
    pthread_mutex_lock(&w->lock);
    w->failure = *cause;
    const char *error = NULL; /* Those that it cannot tell learn of it from the launcher. */
    for (int peer = 0; !error && peer < w->size; peer++)
        if (peer != w->rank)
            error = w->module->post(w->mpi, CHANNEL_FAILURE, VERB_SEND, peer, &w->failure,
                                    sizeof w->failure);
    bool sent = false;
    for (double end = clock_seconds() + FAILURE_SEND_SECONDS;
         !error && !sent && clock_seconds() < end; patience_pause(0, false))
        error = w->module->poll(w->mpi, CHANNEL_FAILURE, &sent);
    pthread_mutex_unlock(&w->lock);
}

static bool broadcast(struct world *w, unsigned root, void *data, size_t bytes,
                      double timeout_seconds, struct error *err)
{
    if (!world_check(w, err) ||
        !succeeded(w->module->post(w->mpi, CHANNEL_CONTROL, VERB_BROADCAST, (int)root, data, bytes),
                   err))
        return false;
    for (double began = clock_seconds();;) {
        bool ended;
        if (!succeeded(w->module->poll(w->mpi, CHANNEL_CONTROL, &ended), err))
            return false;
        if (ended || !world_check(w, err))
            return ended;
        double waited = clock_seconds() - began;
        if (waited > timeout_seconds)
            return error_set(err, ERR_DEVICE,
                             "stalled: rank %d waited %g s for the others "
                             "(GTRAIN_COLLECTIVE_TIMEOUT sets the limit)",
                             w->rank, timeout_seconds);
        patience_pause(waited, bytes > (1 << 16)); /* A long message moves only while polled. */
    }
}

bool world_broadcast(struct world *w, unsigned root, void *data, size_t bytes, struct error *err)
{
    return !w || broadcast(w, root, data, bytes, w->timeout_seconds, err);
}

bool world_await_leader(struct world *w, void *data, size_t bytes, struct error *err)
{
    return broadcast(w, 0, data, bytes, (w->rank ? LEADER_TIMEOUTS : 1) * w->timeout_seconds, err);
}

static bool post_all(struct world *w, enum mpi_verb verb, const struct message *messages,
                     size_t count, struct error *err)
{
    const char *error = NULL;
    for (const struct message *m = messages; !error && m < messages + count; m++)
        error = w->module->post(w->mpi, CHANNEL_DATA, verb, (int)m->peer, m->data, m->bytes);
    return succeeded(error, err);
}

bool world_post(struct world *w, struct messages m, struct error *err)
{
    return post_all(w, VERB_RECEIVE, m.receives, m.receive_count, err) &&
           post_all(w, VERB_SEND, m.sends, m.send_count, err);
}

bool world_poll(struct world *w, bool *ended, struct error *err)
{
    return succeeded(w->module->poll(w->mpi, CHANNEL_DATA, ended), err);
}
