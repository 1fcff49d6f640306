/* One job with a communicator, whose ranks each run a function of the test's on a buffer. */
#pragma once

#include "runtime/collective/transport.h"
#include "tests/runtime/station.h"

enum { PARTY_MOST = 4, PARTY_VALUES = 1 << 12 };

struct guest;
typedef bool guest_function(struct guest *guest, struct stream *stream, struct error *err);

struct guest {
    struct party *party;
    struct rank *rank;
    unsigned number;
    struct block *block;
    float *values;            /* [PARTY_VALUES], on the device */
    float host[PARTY_VALUES]; /* Goes there before the function, and comes back after. */
    guest_function *run;
};

struct party {
    struct station station;
    struct communicator *communicator;
    struct guest guests[PARTY_MOST];
    unsigned size;
    void *context;
    struct error err;
};

static inline bool party_connect(struct party *p)
{
    struct job_devices *d = &p->station.devices;
    struct communicator_settings settings = {d->scope, d->devices, .count = d->count};
    p->communicator = NULL;
    bool ok = communicator_open(&settings, &p->communicator, &p->err);
    for (unsigned i = 0; ok && i < p->size; i++)
        p->guests[i].rank = communicator_rank(p->communicator, i);
    return ok;
}

/* The timeout, unless it is 0, holds once the ranks have connected, however long that takes. */
static inline struct party *party_open(unsigned size, double timeout_seconds)
{
    struct party *p = calloc(1, sizeof *p);
    bool ok = p && station_open(&p->station, station_devices(size), &p->err);
    for (; ok && p->size < size; p->size++) {
        struct guest *g = &p->guests[p->size];
        *g = (struct guest){.party = p, .number = p->size};
        ok = block_alloc(p->station.devices.accounts[p->size], NULL, sizeof g->host, &g->block,
                         &p->err);
        g->values = block_data(g->block);
    }
    if (!ok || !party_connect(p))
        abort();
    if (timeout_seconds)
        p->communicator->timeout_seconds = timeout_seconds;
    return p;
}

static inline bool guest_run(struct stream *stream, const void *arguments, struct error *err)
{
    struct guest *g = *(struct guest *const *)arguments;
    return stream_upload(stream, g->values, g->host, sizeof g->host, err) &&
           g->run(g, stream, err) &&
           stream_download(stream, g->host, g->values, sizeof g->host, err);
}

static inline bool party_run(struct party *p, guest_function *run)
{
    struct op ops[PARTY_MOST];
    struct guest *guests[PARTY_MOST];
    for (unsigned i = 0; i < p->size; i++) {
        guests[i] = &p->guests[i];
        guests[i]->run = run;
        ops[i] =
            (struct op){"test", .run = guest_run, .arguments = &guests[i], sizeof(struct guest *)};
    }
    bool pushed = communicator_push(p->communicator, ops, &p->err);
    return scope_wait(p->station.devices.scope, &p->err) && pushed;
}

static inline bool guest_sum(struct guest *g, struct stream *stream, struct error *err)
{
    return rank_sum(g->rank, stream, g->values, PARTY_VALUES, err);
}

static inline void party_leave(struct party *p)
{
    station_stop(&p->station);
    communicator_close(p->communicator);
    p->communicator = NULL;
}

/* Ends the job, and runs another on the same devices. */
static inline bool party_serves_again(struct party *p)
{
    party_leave(p);
    for (unsigned i = 0; i < p->size; i++)
        p->guests[i].host[0] = 1;
    return station_next_job(&p->station, &p->err) && party_connect(p) && party_run(p, guest_sum) &&
           p->guests[0].host[0] == (float)p->size;
}

static inline void party_close(struct test *t, struct party *p)
{
    party_leave(p);
    for (unsigned i = 0; i < p->size; i++)
        block_free(p->guests[i].block, NULL);
    station_close(t, &p->station);
    free(p);
}
