/* Random graphs over every kind of place. Values are plain memory that is mixed in a way that
 * depends on order, so a missing dependency shows as a wrong value or as a data race. */
#include <string.h>

#include "tests/runtime/engine_rig.h"
#include "tests/support/harness.h"

enum { GRAPHS = 12, NODES = 1500, PUSHERS = 4, FAN = 3 };

struct node {
    struct graph *graph;
    int place, stream;
    uint32_t reads[FAN], writes[FAN]; /* RIG_VARIABLES and above stand for none. */
    bool pushes_another;
    uint64_t seen;
    uint64_t versions[FAN]; /* How many writes each read, and each write, came after. */
    uint64_t written_versions[FAN];
};

struct memory {
    uint64_t values[RIG_VARIABLES], versions[RIG_VARIABLES];
};

struct graph {
    struct test *t;
    struct engine_rig rig;
    struct memory memory;
    struct node nodes[NODES];
    bool in_order;        /* Nodes are pushed in their order, by whichever thread. */
    pthread_mutex_t turn; /* Held across a push if `in_order`. */
    atomic_size_t pushed_count;
};

static void apply(struct node *node, struct memory *memory)
{
    struct random mix = {(uint64_t)(node - node->graph->nodes)};
    for (int i = 0; i < FAN; i++) {
        if (node->reads[i] < RIG_VARIABLES) {
            mix.state = random_next(&mix) ^ memory->values[node->reads[i]];
            node->versions[i] = memory->versions[node->reads[i]];
        }
    }
    node->seen = random_next(&mix);
    for (int i = 0; i < FAN; i++) {
        if (node->writes[i] < RIG_VARIABLES) {
            memory->values[node->writes[i]] = 31 * memory->values[node->writes[i]] + node->seen;
            node->written_versions[i] = memory->versions[node->writes[i]]++;
        }
    }
}

static void node_work(void *argument)
{
    struct node *node = argument;
    apply(node, &node->graph->memory);
}

static bool push_next(struct graph *graph);

static bool run_node(struct stream *stream, const void *arguments, struct error *err)
{
    (void)err;
    struct node *node = *(struct node *const *)arguments;
    lagging_launch(stream, node_work, node);
    if (node->pushes_another)
        push_next(node->graph);
    return true;
}

static void push_node(struct graph *graph, struct node *node)
{
    struct op op = {
        .name = "node",
        .device = graph->rig.list.devices[node->place],
        .stream = node->stream,
        .run = run_node,
        .arguments = &node,
        .argument_bytes = sizeof(struct node *),
    };
    for (int i = 0; i < FAN; i++) {
        if (node->reads[i] < RIG_VARIABLES)
            op.reads[i] = graph->rig.variables[node->reads[i]];
        if (node->writes[i] < RIG_VARIABLES)
            op.writes[i] = graph->rig.variables[node->writes[i]];
    }
    struct error err;
    CHECK(graph->t, scope_push(graph->rig.scope, &op, &err));
}

static bool push_next(struct graph *graph)
{
    if (graph->in_order)
        pthread_mutex_lock(&graph->turn);
    size_t index = graph->pushed_count++;
    if (index < NODES)
        push_node(graph, &graph->nodes[index]);
    if (graph->in_order)
        pthread_mutex_unlock(&graph->turn);
    return index < NODES;
}

static void *pusher_main(void *argument)
{
    struct graph *graph = argument;
    struct error err;
    for (size_t i = 1; push_next(graph); i++)
        if (i % 40 == 0) /* Lets the workers catch up, so that ops get to push too. */
            CHECK(graph->t, scope_wait_variable(graph->rig.scope,
                                                graph->rig.variables[i % RIG_VARIABLES], &err));
    return NULL;
}

/* The caller frees it. */
static struct graph *run_random_graph(struct test *t, bool in_order)
{
    struct graph *graph = calloc(1, sizeof *graph);
    if (!graph)
        abort();
    graph->t = t;
    graph->in_order = in_order;
    for (struct node *node = graph->nodes; node < graph->nodes + NODES; node++) {
        node->graph = graph;
        node->place = (int)random_below(&t->random, PLACES);
        node->stream = (int)random_below(&t->random, STREAM_ROLES);
        node->pushes_another = random_below(&t->random, 3) == 0;
        for (int i = 0; i < FAN; i++) {
            node->reads[i] = random_below(&t->random, 2 * RIG_VARIABLES);
            node->writes[i] = random_below(&t->random, 4 * RIG_VARIABLES);
        }
    }
    engine_rig_open(&graph->rig);
    pthread_t pushers[PUSHERS];
    for (int i = 0; i < PUSHERS; i++)
        if (pthread_create(&pushers[i], NULL, pusher_main, graph) != 0)
            abort();
    for (int i = 0; i < PUSHERS; i++)
        pthread_join(pushers[i], NULL);
    CHECK(t, scope_wait(graph->rig.scope, &graph->rig.err));
    CHECK(t, graph->rig.lag.follow_calls > 0);
    engine_rig_close(&graph->rig);
    return graph;
}

TEST(graphs_pushed_in_turn_by_threads_and_ops_give_the_serial_result)
{
    for (int i = 0; i < GRAPHS; i++) {
        struct graph *graph = run_random_graph(t, true);
        struct memory serial = {0};
        for (struct node *node = graph->nodes; node < graph->nodes + NODES; node++) {
            uint64_t seen = node->seen;
            apply(node, &serial);
            CHECK(t, node->seen == seen);
        }
        CHECK(t, memcmp(&serial, &graph->memory, sizeof serial) == 0);
        free(graph);
    }
}

/* True if a serial run that has come this far could go on with the node. `readers` counts the
 * nodes still to come that read each variable's present version. */
static bool fits_next(const struct node *node, const struct memory *serial, const int *readers)
{
    for (int i = 0; i < FAN; i++)
        if (node->reads[i] < RIG_VARIABLES && node->versions[i] != serial->versions[node->reads[i]])
            return false;
    for (int i = 0; i < FAN; i++) {
        uint32_t variable = node->writes[i];
        if (variable >= RIG_VARIABLES)
            continue;
        int own_reads = 0, earlier_writes = 0;
        for (int j = 0; j < FAN; j++) {
            own_reads += node->reads[j] == variable;
            earlier_writes += j < i && node->writes[j] == variable;
        }
        if (node->written_versions[i] != serial->versions[variable] + earlier_writes ||
            readers[variable] != own_reads)
            return false;
    }
    return true;
}

/* NULL if no node that is left can come next. */
static struct node *find_next(struct graph *graph, const struct memory *serial)
{
    int readers[RIG_VARIABLES] = {0};
    for (const struct node *node = graph->nodes; node < graph->nodes + NODES; node++)
        for (int i = 0; node->graph && i < FAN; i++)
            if (node->reads[i] < RIG_VARIABLES)
                readers[node->reads[i]] += node->versions[i] == serial->versions[node->reads[i]];
    for (struct node *node = graph->nodes; node < graph->nodes + NODES; node++)
        if (node->graph && fits_next(node, serial, readers))
            return node;
    return NULL;
}

TEST(graphs_pushed_all_at_once_give_the_result_of_some_serial_order)
{
    for (int i = 0; i < GRAPHS / 4; i++) {
        struct graph *graph = run_random_graph(t, false);
        struct memory serial = {0};
        int replayed = 0;
        for (struct node *node; (node = find_next(graph, &serial)); replayed++) {
            apply(node, &serial);
            node->graph = NULL;
        }
        CHECK(t, replayed == NODES && memcmp(&serial, &graph->memory, sizeof serial) == 0);
        free(graph);
    }
}
