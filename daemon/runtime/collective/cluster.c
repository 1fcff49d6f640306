#include "runtime/cluster.h"

#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "runtime/collective/mpi_module.h"
#include "runtime/collective/patience.h"
#include "runtime/launch.h"

enum { LEADER_TIMEOUTS = 30 };

static const double FAILURE_SEND_SECONDS = 0.5;

struct cluster {
    const struct mpi_module *module;
    struct mpi *mpi;
    int rank, size;
    char token;
    double timeout_seconds;
    struct scope *scope;
    const atomic_bool *cancelled;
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

bool cluster_open(struct cluster **out, struct error *err)
{
    struct cluster *c = calloc(1, sizeof *c);
    if (!c)
        return error_set(err, ERR_MEMORY, "no host memory for MPI");
    pthread_mutex_init(&c->lock, NULL);
    bool ok = patience_timeout(&c->timeout_seconds, err) && load_module(&c->module, err) &&
              succeeded(c->module->open(&c->mpi, &c->rank, &c->size), err);
    if (ok && (unsigned)c->size != launch_place_of_process().size)
        ok = error_set(err, ERR_USAGE,
                       "the launcher started %u ranks, and MPI sees %d; use the mpirun of the MPI "
                       "that gtrain was built with, or srun --mpi=pmix",
                       launch_place_of_process().size, c->size);
    if (ok && c->size > MAX_RANKS)
        ok = error_set(err, ERR_USAGE, "the launch has %d ranks, and the limit is %d", c->size,
                       MAX_RANKS);
    if (ok)
        *out = c;
    else
        free(c);
    return ok;
}

void cluster_close(struct cluster *c)
{
    if (!c || c->failure.code != ERR_NONE) /* MPI may still be sending from it. */
        return;
    c->module->close(c->mpi);
    pthread_mutex_destroy(&c->lock);
    free(c);
}

void cluster_watch(struct cluster *c, struct scope *scope, const atomic_bool *cancelled)
{
    c->scope = scope;
    c->cancelled = cancelled;
}

unsigned cluster_rank(const struct cluster *c) { return c ? (unsigned)c->rank : 0; }
unsigned cluster_size(const struct cluster *c) { return c ? (unsigned)c->size : 1; }

/* Another process's files are not this one's, whose owner would act on such a code. */
static enum error_code code_here(enum error_code code)
{
    return code == ERR_MEMORY || code == ERR_CANCELLED ? code : ERR_DEVICE;
}

bool cluster_check(struct cluster *c, struct error *err)
{
    pthread_mutex_lock(&c->lock);
    if (c->failure.code == ERR_NONE) {
        struct error told;
        int peer;
        if (succeeded(c->module->take(c->mpi, CHANNEL_FAILURE, &told, sizeof told, &peer),
                      &c->failure) &&
            peer >= 0)
            error_format(&c->failure, code_here(told.code), "rank %d: %.*s", peer,
                         (int)sizeof told.text - 1, told.text);
    }
    bool ok = c->failure.code == ERR_NONE;
    if (!ok)
        *err = c->failure;
    pthread_mutex_unlock(&c->lock);
    return ok;
}

void cluster_fail(struct cluster *c, const struct error *cause)
{
    struct error earlier;
    if (!cluster_check(c, &earlier))
        return;
    pthread_mutex_lock(&c->lock);
    c->failure = *cause;
    const char *error = NULL; /* Those that it cannot tell learn of it from the launcher. */
    for (int peer = 0; !error && peer < c->size; peer++)
        if (peer != c->rank)
            error = c->module->post(c->mpi, CHANNEL_FAILURE, VERB_SEND, peer, &c->failure,
                                    sizeof c->failure);
    bool sent = false;
    for (double end = clock_seconds() + FAILURE_SEND_SECONDS;
         !error && !sent && clock_seconds() < end; patience_pause(0, false))
        error = c->module->poll(c->mpi, CHANNEL_FAILURE, &sent);
    pthread_mutex_unlock(&c->lock);
}

static bool try_broadcast(struct cluster *c, unsigned root, void *data, size_t bytes,
                          double timeout_seconds, struct error *err)
{
    if (!cluster_check(c, err) ||
        !succeeded(c->module->post(c->mpi, CHANNEL_CONTROL, VERB_BROADCAST, (int)root, data, bytes),
                   err))
        return false;
    for (double began = clock_seconds();;) {
        bool ended;
        if (!succeeded(c->module->poll(c->mpi, CHANNEL_CONTROL, &ended), err))
            return false;
        if (ended || !cluster_check(c, err))
            return ended;
        if (c->cancelled && atomic_load(c->cancelled))
            return error_set(err, ERR_CANCELLED, "cancelled");
        if (c->scope && scope_has_failed(c->scope))
            return scope_wait(c->scope, err);
        double waited = clock_seconds() - began;
        if (waited > timeout_seconds)
            return error_set(err, ERR_DEVICE,
                             "stalled: rank %d waited %g s for the others "
                             "(GTRAIN_COLLECTIVE_TIMEOUT sets the limit)",
                             c->rank, timeout_seconds);
        patience_pause(waited, bytes > (1 << 16)); /* A long message moves only while polled. */
    }
}

/* MPI keeps the buffer of a broadcast that gave up, but after a failure nothing calls it again. */
static bool broadcast(struct cluster *c, unsigned root, void *data, size_t bytes,
                      double timeout_seconds, struct error *err)
{
    if (try_broadcast(c, root, data, bytes, timeout_seconds, err))
        return true;
    cluster_fail(c, err);
    return false;
}

bool cluster_broadcast(struct cluster *c, unsigned root, void *data, size_t bytes,
                       struct error *err)
{
    return !c || broadcast(c, root, data, bytes, c->timeout_seconds, err);
}

bool cluster_await_leader(struct cluster *c, void *data, size_t bytes, struct error *err)
{
    return broadcast(c, 0, data, bytes, (c->rank ? LEADER_TIMEOUTS : 1) * c->timeout_seconds, err);
}

bool cluster_assemble(struct cluster *c, struct error *err)
{
    bool ok = true;
    for (int root = 0; ok && root < c->size; root++)
        ok = broadcast(c, (unsigned)root, &c->token, sizeof c->token, INFINITY, err);
    return ok;
}

static bool post_all(struct cluster *c, enum mpi_verb verb, const struct message *messages,
                     size_t count, struct error *err)
{
    const char *error = NULL;
    for (const struct message *m = messages; !error && m < messages + count; m++)
        error = c->module->post(c->mpi, CHANNEL_DATA, verb, (int)m->peer, m->data, m->bytes);
    return succeeded(error, err);
}

bool cluster_post(struct cluster *c, struct messages m, struct error *err)
{
    return cluster_check(c, err) && post_all(c, VERB_RECEIVE, m.receives, m.receive_count, err) &&
           post_all(c, VERB_SEND, m.sends, m.send_count, err);
}

bool cluster_poll(struct cluster *c, bool *ended, struct error *err)
{
    return succeeded(c->module->poll(c->mpi, CHANNEL_DATA, ended), err);
}
