/* Collectives, over shared memory and, in the simulator, over the model of NCCL. */
#include <math.h>
#include <sched.h>

#include "tests/runtime/latch.h"
#include "tests/runtime/party.h"

enum { ROUNDS = 2, MOST_VALUES = 200, INBOX = PARTY_VALUES / 2 };

struct traffic {
    size_t values[PARTY_MOST][PARTY_MOST][ROUNDS]; /* From, to, and which message. */
};

static size_t place_of(unsigned peer, unsigned round)
{
    return (size_t)(peer * ROUNDS + round) * MOST_VALUES;
}

static bool guest_exchange(struct guest *g, struct stream *stream, struct error *err)
{
    const struct traffic *traffic = g->party->context;
    struct message sends[PARTY_MOST * ROUNDS], receives[PARTY_MOST * ROUNDS];
    size_t count = 0;
    for (unsigned round = 0; round < ROUNDS; round++) {
        for (unsigned peer = 0; peer < g->party->size; peer++, count++) {
            sends[count] =
                (struct message){peer, g->values + place_of(peer, round),
                                 sizeof(float) * traffic->values[g->number][peer][round]};
            receives[count] =
                (struct message){peer, g->values + INBOX + place_of(peer, round),
                                 sizeof(float) * traffic->values[peer][g->number][round]};
        }
    }
    return rank_exchange(g->rank, stream, (struct messages){sends, receives, count, count}, err);
}

static float tag(unsigned rank, size_t place)
{
    return (float)((size_t)rank * PARTY_VALUES + place);
}

static void tag_all(struct party *p)
{
    for (unsigned r = 0; r < p->size; r++)
        for (size_t i = 0; i < PARTY_VALUES; i++)
            p->guests[r].host[i] = tag(r, i);
}

TEST(uneven_messages_arrive_in_order_and_touch_nothing_else)
{
    for (unsigned size = 1; size <= PARTY_MOST; size++) {
        struct party *p = party_open(size, 0);
        struct traffic traffic;
        p->context = &traffic;
        uint64_t bytes = 0;
        for (unsigned i = 0; i < size * size * ROUNDS; i++) {
            unsigned from = i / ROUNDS / size, to = i / ROUNDS % size;
            size_t count = random_below(&t->random, 4) ? random_below(&t->random, MOST_VALUES) : 0;
            traffic.values[from][to][i % ROUNDS] = count;
            bytes += from == to ? 0 : count * sizeof(float);
        }
        tag_all(p);
        CHECK_THAT(t, party_run(p, guest_exchange), "%s", p->err.text);
        size_t wrong = 0;
        for (unsigned i = 0; i < size * size * ROUNDS; i++) {
            unsigned from = i / ROUNDS / size, to = i / ROUNDS % size, round = i % ROUNDS;
            for (size_t k = 0; k < MOST_VALUES; k++) {
                size_t at = INBOX + place_of(from, round) + k;
                bool sent = k < traffic.values[from][to][round];
                wrong += p->guests[to].host[at] !=
                         (sent ? tag(from, place_of(to, round) + k) : tag(to, at));
            }
        }
        CHECK(t, wrong == 0 && communicator_sent_bytes(p->communicator) == bytes);
        party_close(t, p);
    }
}

/* Moves the values between the places of a chore and the guest's own second round. */
static bool chore_write(struct stream *stream, const struct message *places, void *guest,
                        struct error *err)
{
    const struct guest *g = guest;
    bool ok = true;
    for (const struct message *m = places; ok && m < places + g->party->size - 1; m++)
        ok = stream_copy(stream, m->data, g->values + place_of(m->peer, 1), m->bytes, err);
    return ok;
}

static bool chore_read(struct stream *stream, const struct message *places, void *guest,
                       struct error *err)
{
    const struct guest *g = guest;
    bool ok = true;
    for (const struct message *m = places; ok && m < places + g->party->size - 1; m++)
        ok = stream_copy(stream, g->values + INBOX + place_of(m->peer, 1), m->data, m->bytes, err);
    return ok;
}

/* The traffic's first round is what is sent, and its second what is expected. */
static bool exchange_with(struct guest *g, struct stream *stream, struct chore chore,
                          struct error *err)
{
    const struct traffic *traffic = g->party->context;
    struct message sends[PARTY_MOST], receives[PARTY_MOST];
    size_t count = 0;
    for (unsigned peer = 0; peer < g->party->size; peer++) {
        sends[count] = (struct message){peer, g->values + place_of(peer, 0),
                                        sizeof(float) * traffic->values[g->number][peer][0]};
        receives[count] = (struct message){peer, g->values + INBOX + place_of(peer, 0),
                                           sizeof(float) * traffic->values[peer][g->number][1]};
        count += peer != g->number;
    }
    return rank_exchange_with(g->rank, stream, (struct messages){sends, receives, count, count},
                              chore, err);
}

static bool guest_write(struct guest *g, struct stream *stream, struct error *err)
{
    return exchange_with(g, stream, (struct chore){true, chore_write, g}, err);
}

static bool guest_read(struct guest *g, struct stream *stream, struct error *err)
{
    return exchange_with(g, stream, (struct chore){false, chore_read, g}, err);
}

TEST(a_chore_writes_what_the_peers_get_or_reads_what_they_sent)
{
    for (unsigned trial = 0; trial < 2 * PARTY_MOST; trial++) {
        unsigned size = trial / 2 + 1, writes = trial % 2;
        struct party *p = party_open(size, 0);
        struct traffic traffic;
        p->context = &traffic;
        uint64_t bytes = 0;
        for (unsigned i = 0; i < size * size; i++) {
            size_t count = i % 5 == 2 ? 0 : 1 + random_below(&t->random, MOST_VALUES);
            size_t *counts = traffic.values[i / size][i % size];
            counts[0] = counts[1] = i / size == i % size ? 0 : count;
            bytes += counts[0] * sizeof(float);
        }
        tag_all(p);
        CHECK_THAT(t, party_run(p, writes ? guest_write : guest_read), "%s", p->err.text);
        size_t wrong = 0;
        for (unsigned i = 0; i < size * size * MOST_VALUES; i++) {
            unsigned from = i / MOST_VALUES / size, to = i / MOST_VALUES % size,
                     k = i % MOST_VALUES;
            size_t at = INBOX + place_of(from, !writes) + k;
            bool sent = k < traffic.values[from][to][0];
            wrong += p->guests[to].host[at] !=
                     (sent ? tag(from, place_of(to, writes) + k) : tag(to, at));
        }
        CHECK(t, wrong == 0 && communicator_sent_bytes(p->communicator) == bytes);
        party_close(t, p);
    }
}

TEST(a_chore_never_reaches_past_the_message_at_a_peer)
{
    for (unsigned trial = 0; trial < 4; trial++) {
        struct party *p = party_open(2, 0);
        struct traffic traffic = {0};
        unsigned writes = trial % 2;
        traffic.values[0][1][!writes] = 3;
        traffic.values[0][1][writes] = trial / 2;
        p->context = &traffic;
        if (p->communicator->transport->run_chore)
            CHECK_THAT(t,
                       !party_run(p, writes ? guest_write : guest_read) &&
                           strstr(p->err.text, "bytes where cpu:1 expects"),
                       "%s", p->err.text);
        party_close(t, p);
    }
}

static bool chore_fail_on_one(struct stream *stream, const struct message *places, void *guest,
                              struct error *err)
{
    if (((const struct guest *)guest)->number == 1)
        return error_set(err, ERR_MEMORY, "no room for the chore");
    return chore_write(stream, places, guest, err);
}

static bool guest_write_or_fail(struct guest *g, struct stream *stream, struct error *err)
{
    return exchange_with(g, stream, (struct chore){true, chore_fail_on_one, g}, err);
}

TEST(when_one_chore_fails_all_end_with_that_cause)
{
    struct party *p = party_open(3, 1e4);
    struct traffic traffic;
    for (unsigned i = 0; i < 3 * 3 * ROUNDS; i++)
        traffic.values[i / ROUNDS / 3][i / ROUNDS % 3][i % ROUNDS] = MOST_VALUES;
    p->context = &traffic;
    CHECK_THAT(t,
               !party_run(p, guest_write_or_fail) && strstr(p->err.text, "no room for the chore"),
               "%s", p->err.text);
    CHECK_THAT(t, party_serves_again(p), "%s", p->err.text);
    party_close(t, p);
}

static bool guest_sum_some(struct guest *g, struct stream *stream, struct error *err)
{
    return rank_sum(g->rank, stream, g->values, *(size_t *)g->party->context, err);
}

TEST(a_sum_of_any_length_has_the_same_bits_on_every_rank)
{
    for (unsigned size = 1; size <= PARTY_MOST; size++) {
        struct party *p = party_open(size, 0);
        for (size_t count = 0; count < PARTY_VALUES; count = 3 * count + 1) {
            double expected[PARTY_VALUES] = {0};
            for (size_t i = 0; i < (size_t)size * PARTY_VALUES; i++) {
                float value = p->guests[i / PARTY_VALUES].host[i % PARTY_VALUES] =
                    (float)random_unit(&t->random);
                expected[i % PARTY_VALUES] +=
                    i % PARTY_VALUES < count || i < PARTY_VALUES ? value : 0;
            }
            p->context = &count;
            CHECK_THAT(t, party_run(p, guest_sum_some), "%s", p->err.text);
            size_t wrong = 0;
            for (size_t i = 0; i < PARTY_VALUES; i++)
                wrong += !(fabs(p->guests[0].host[i] - expected[i]) < 1e-6);
            for (size_t i = 0; i < size * count; i++)
                wrong += p->guests[i / count].host[i % count] != p->guests[0].host[i % count];
            CHECK_THAT(t, wrong == 0, "%u ranks, %zu values", size, count);
        }
        party_close(t, p);
    }
}

enum mishap { RUNS_OUT_OF_MEMORY, IS_CANCELLED, STALLS };

struct accident {
    enum mishap mishap;
    struct latch others_wait, others_gave_up;
};

static bool guest_with_mishap(struct guest *g, struct stream *stream, struct error *err)
{
    struct accident *a = g->party->context;
    struct job_devices *devices = &g->party->station.devices;
    if (g->number != 1) {
        /* Or the last rank might time out on the first, which is only slow. */
        while (g->number == 2 && g->party->guests[0].rank->meetings == 0 &&
               !scope_has_failed(devices->scope))
            sched_yield();
        latch_arrive(&a->others_wait);
        bool ok = guest_sum(g, stream, err);
        latch_arrive(&a->others_gave_up);
        return ok;
    }
    struct block *block;
    (void)latch_wait(&a->others_wait);
    if (a->mishap == RUNS_OUT_OF_MEMORY)
        return block_alloc(devices->accounts[1], stream, SIZE_MAX / 2, &block, err);
    if (a->mishap == IS_CANCELLED)
        scope_cancel(devices->scope);
    return latch_wait(&a->others_gave_up) && guest_sum(g, stream, err);
}

static void expect_end(struct test *t, enum mishap mishap, enum error_code code, const char *says)
{
    /* Only a stall may need the timeout: the others would outlast the test's own. */
    struct party *p = party_open(3, mishap == STALLS ? 0.2 : 1e4);
    struct accident accident = {mishap, {.remaining = 2}, {.remaining = 2}};
    p->context = &accident;
    CHECK(t, !party_run(p, guest_with_mishap));
    CHECK_THAT(t, p->err.code == code && strstr(p->err.text, says), "%s", p->err.text);
    CHECK_THAT(t, party_serves_again(p), "%s", p->err.text);
    party_close(t, p);
}

TEST(when_one_rank_runs_out_of_memory_all_end_with_that_cause)
{
    expect_end(t, RUNS_OUT_OF_MEMORY, ERR_MEMORY, "out of memory on " STATION_TYPE ":1");
}

TEST(a_cancel_ends_the_ranks_that_wait) { expect_end(t, IS_CANCELLED, ERR_CANCELLED, "cancelled"); }

TEST(a_stall_ends_at_the_timeout_and_names_the_rank)
{
    expect_end(t, STALLS, ERR_DEVICE, "waited 0.2 s for " STATION_TYPE ":1");
}

TEST(a_timeout_that_is_no_number_is_refused)
{
    struct party *p = party_open(2, 0);
    party_leave(p);
    setenv("GTRAIN_COLLECTIVE_TIMEOUT", "1m", 1);
    CHECK(t, station_next_job(&p->station, &p->err) && !party_connect(p) &&
                 strstr(p->err.text, "GTRAIN_COLLECTIVE_TIMEOUT is '1m'"));
    unsetenv("GTRAIN_COLLECTIVE_TIMEOUT");
    party_close(t, p);
}
