/* Prints, as JSON, what all cores together can do: multiply-adds a second in the vectors of a
 * kernel variant, and bytes a second read and written in a buffer of the given size. It gives the
 * rates of the best trial and of all trials together, which differ where the processor is shared.
 * Usage: machine_bench VARIANT BYTES */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "runtime/team.h"

/* With many tasks, a slow core does not hold up the others. */
enum { CHAINS = 12, TASKS_A_CORE = 50, ROUNDS = 20000, LEAST_TRIALS = 15, PIECE_BYTES = 1 << 20 };

static const double PROBE_SECONDS = 0.5;

struct probe {
    float *buffer;
    float factor; /* 1, which the compiler must not know. */
};

struct variant {
    const char *name;
    unsigned lanes;
    team_task *compute, *stream;
};

/* Independent chains keep every arithmetic unit busy. */
// NOLINTBEGIN(bugprone-macro-parentheses): attributes take none.
#define DEFINE_TASKS(name, lanes, attributes)                                                      \
    typedef float name##_vector __attribute__((vector_size(4 * (lanes))));                         \
    attributes static void name##_compute(void *context, size_t task, unsigned thread)             \
    {                                                                                              \
        (void)thread;                                                                              \
        const struct probe *p = context;                                                           \
        name##_vector chains[CHAINS], *cells = (name##_vector *)p->buffer + task * CHAINS;         \
        memcpy(chains, cells, sizeof chains);                                                      \
        float factor = p->factor;                                                                  \
        for (int round = 0; round < ROUNDS; round++)                                               \
            _Pragma("GCC unroll 12") for (int i = 0; i < CHAINS; i++) chains[i] =                  \
                chains[i] * factor + factor;                                                       \
        memcpy(cells, chains, sizeof chains);                                                      \
    }                                                                                              \
    attributes static void name##_stream(void *context, size_t task, unsigned thread)              \
    {                                                                                              \
        (void)thread;                                                                              \
        const struct probe p = *(const struct probe *)context;                                     \
        name##_vector *piece = (name##_vector *)p.buffer + task * (PIECE_BYTES / sizeof *piece);   \
        for (size_t i = 0; i < PIECE_BYTES / sizeof *piece; i++)                                   \
            piece[i] += p.factor;                                                                  \
    }
// NOLINTEND(bugprone-macro-parentheses)

DEFINE_TASKS(baseline, 4, )
#ifdef __x86_64__
DEFINE_TASKS(avx2, 8, __attribute__((target("avx2,fma"))))
DEFINE_TASKS(avx512, 16, __attribute__((target("avx512f"))))
#endif

static const struct variant variants[] = {
    {"baseline", 4, baseline_compute, baseline_stream},
#ifdef __x86_64__
    {"avx2", 8, avx2_compute, avx2_stream},
    {"avx512", 16, avx512_compute, avx512_stream},
#endif
};

struct timing {
    double least_seconds, mean_seconds;
};

static struct timing time_trials(struct team *team, size_t tasks, team_task *task,
                                 struct probe *probe)
{
    double least = 1e9, total = 0;
    int trials = 0;
    for (; trials < LEAST_TRIALS || total < PROBE_SECONDS; trials++) {
        double start = clock_seconds();
        team_run(team, tasks, task, probe);
        double seconds = clock_seconds() - start;
        least = MIN(least, seconds);
        total += seconds;
    }
    return (struct timing){least, total / trials};
}

static bool measure(const struct variant *variant, size_t bytes, struct error *err)
{
    unsigned cores = cores_available();
    size_t pieces = MAX(DIV_UP(bytes, PIECE_BYTES), cores);
    struct probe probe = {aligned_alloc(PIECE_BYTES, pieces * PIECE_BYTES), 1};
    if (!probe.buffer)
        return error_set(err, ERR_MEMORY, "no memory for %zu bytes", bytes);
    memset(probe.buffer, 0, pieces * PIECE_BYTES);
    struct team *team = NULL;
    bool ok = team_open(cores, &team, err);
    if (ok) {
        double operations = (double)cores * TASKS_A_CORE * ROUNDS * CHAINS * variant->lanes;
        double moved = 2.0 * (double)pieces * PIECE_BYTES;
        struct timing computing = time_trials(team, cores * TASKS_A_CORE, variant->compute, &probe);
        struct timing moving = time_trials(team, pieces, variant->stream, &probe);
        printf("{\"peak\": {\"operations\": %g, \"bytes\": %g},"
               " \"sustained\": {\"operations\": %g, \"bytes\": %g}}\n",
               operations / computing.least_seconds, moved / moving.least_seconds,
               operations / computing.mean_seconds, moved / moving.mean_seconds);
    }
    team_close(team);
    free(probe.buffer);
    return ok;
}

int main(int argc, char **argv)
{
    for (size_t i = 0; argc == 3 && i < COUNT_OF(variants); i++) {
        struct error err;
        if (strcmp(argv[1], variants[i].name) != 0)
            continue;
        if (measure(&variants[i], strtoull(argv[2], NULL, 10), &err))
            return 0;
        fprintf(stderr, "machine_bench: %s\n", err.text);
        return 1;
    }
    fprintf(stderr, "Usage: machine_bench baseline|avx2|avx512 BYTES\n");
    return 2;
}
