/* model_rebuild. Each phase makes one array's successor on every device, waits, and frees the
 * array. So no op is running when an allocation fails. */
#include <stdlib.h>

#include "splat/parallel/shares.h"

/* Whether a fresh Gaussian gets zeros there, rather than its source's values. */
static const bool starts_anew[MODEL_ARRAYS] = {
    [ARRAY_GEOMETRY_MOMENTS] = true,
    [ARRAY_COLOUR_MOMENTS] = true,
    [ARRAY_UPDATES] = true,
};

enum phase { PHASE_PACK, PHASE_EXCHANGE, PHASE_GATHER };

/* One device's lists, and the array in the making. */
struct work {
    const struct model_change *change;
    const struct move *move; /* NULL unless the model is sharded. */
    struct block *outgoing, *sources, *edits, *next;
};

struct exchanging {
    struct rank *rank;
    unsigned ranks;
    const struct move *move;
    float *from, *to;
    size_t fields;
};

static bool run_exchange(struct stream *stream, const void *args, struct error *err)
{
    struct exchanging e = *(const struct exchanging *)args;
    struct message sends[MAX_RANKS], receives[MAX_RANKS];
    for (unsigned peer = 0; peer < e.ranks; peer++) {
        size_t out = e.move->sent[peer] * e.fields, in = e.move->received[peer] * e.fields;
        sends[peer] = (struct message){peer, e.from, out * sizeof(float)};
        receives[peer] = (struct message){peer, e.to, in * sizeof(float)};
        e.from += out;
        e.to += in;
    }
    return rank_exchange(e.rank, stream, (struct messages){sends, receives, e.ranks, e.ranks}, err);
}

static size_t count_after(const struct work *w, enum phase phase)
{
    if (phase == PHASE_GATHER)
        return w->change->count;
    return phase == PHASE_PACK ? w->move->sent_count : w->move->received_count;
}

static bool push_phase(const struct model *model, const struct work *works, enum model_array array,
                       enum phase phase, struct error *err)
{
    const struct crew *crew = model->crew;
    struct model_arrays shape = model_shape(model, 0);
    size_t fields = array_fields(&shape, (int)array);
    struct exchanging exchanges[MAX_DEVICES];
    struct access accesses[MAX_DEVICES];
    bool ok = true;
    for (size_t i = 0; ok && i < crew->count; i++) {
        const struct work *w = &works[i];
        float *from = block_data(model->parts[i].arrays[array]), *to = block_data(w->next);
        accesses[i] = (struct access){.writes = {model->parts[i].variable}};
        if (phase == PHASE_EXCHANGE) {
            exchanges[i] = (struct exchanging){
                communicator_rank(crew->communicator, i), crew->ranks, w->move, from, to, fields};
            continue;
        }
        struct gather_args args = {.to = to,
                                   .from = from,
                                   .sources =
                                       block_data(phase == PHASE_PACK ? w->outgoing : w->sources),
                                   .count = count_after(w, phase),
                                   .fields = (int)fields,
                                   .zero_fresh = starts_anew[array]};
        ok = site_push(&crew->sites[i], "rebuild", crew->sites[i].kernels->gather, &args,
                       sizeof args, accesses[i], err);
    }
    return ok && (phase != PHASE_EXCHANGE || crew_push(crew, "rebuild", run_exchange, exchanges,
                                                       sizeof *exchanges, accesses, err));
}

static bool wait_for_parts(const struct model *model, struct error *err)
{
    for (size_t i = 0; i < model->crew->count; i++)
        if (!scope_wait_variable(model->crew->scope, model->parts[i].variable, err))
            return false;
    return true;
}

static bool run_phase(struct model *model, struct work *works, enum model_array array,
                      enum phase phase, struct error *err)
{
    const struct crew *crew = model->crew;
    for (size_t i = 0; i < crew->count; i++)
        if (!block_alloc(crew->sites[i].account, crew->sites[i].stream,
                         model_bytes(model, array, count_after(&works[i], phase)), &works[i].next,
                         err))
            return false;
    if (!push_phase(model, works, array, phase, err) || !wait_for_parts(model, err))
        return false;
    for (size_t i = 0; i < crew->count; i++) {
        block_free(model->parts[i].arrays[array], crew->sites[i].stream);
        model->parts[i].arrays[array] = works[i].next;
        works[i].next = NULL;
    }
    return true;
}

static bool upload_list(const struct model *model, size_t place, const void *host, size_t bytes,
                        struct block **out, struct error *err)
{
    const struct site *site = &model->crew->sites[place];
    return block_alloc(site->account, site->stream, MAX(bytes, 1), out, err) &&
           site_upload(site, block_data(*out), host, bytes, model->parts[place].variable, err);
}

static bool upload_lists(const struct model *model, size_t place, struct work *w, struct error *err)
{
    const struct model_change *c = w->change;
    return upload_list(model, place, c->sources, c->count * sizeof *c->sources, &w->sources, err) &&
           upload_list(model, place, c->edits, c->edit_count * sizeof *c->edits, &w->edits, err) &&
           (!w->move || upload_list(model, place, w->move->outgoing,
                                    w->move->sent_count * sizeof(uint32_t), &w->outgoing, err));
}

static bool rebuild_parts(struct model *model, struct work *works, struct error *err)
{
    const struct crew *crew = model->crew;
    bool ok = true;
    for (size_t i = 0; ok && i < crew->count; i++)
        ok = upload_lists(model, i, &works[i], err);
    for (enum model_array array = 0; array < MODEL_ARRAYS; array++)
        for (enum phase phase = crew->sharded ? PHASE_PACK : PHASE_GATHER; phase <= PHASE_GATHER;
             phase++)
            ok = ok && run_phase(model, works, array, phase, err);
    for (size_t i = 0; ok && i < crew->count; i++) {
        struct model_piece *part = &model->parts[i];
        part->count = works[i].change->count;
        struct edit_args args = {block_data(part->arrays[ARRAY_GEOMETRY]),
                                 block_data(works[i].edits), works[i].change->edit_count};
        ok = site_push(&crew->sites[i], "rebuild", crew->sites[i].kernels->edit, &args, sizeof args,
                       (struct access){.writes = {part->variable}}, err);
    }
    return ok && wait_for_parts(model, err);
}

bool model_rebuild(struct model *model, const struct model_change *change, struct error *err)
{
    const struct crew *crew = model->crew;
    struct work works[MAX_DEVICES];
    struct move moves[MAX_DEVICES];
    if (!crew_check_same(crew, change->sources, change->count * sizeof *change->sources,
                         "Gaussians that it chose; all ranks need the same build and C library",
                         err))
        return false;
    for (size_t i = 0; i < MAX_DEVICES; i++)
        works[i] = crew->sharded ? (struct work){.change = &moves[i].change, .move = &moves[i]}
                                 : (struct work){.change = change};
    bool ok = (!crew->sharded || moves_plan(moves, crew, change, err)) &&
              rebuild_parts(model, works, err);
    for (size_t i = 0; i < crew->count; i++) {
        struct block *blocks[] = {works[i].sources, works[i].edits, works[i].outgoing,
                                  works[i].next};
        for (size_t b = 0; b < COUNT_OF(blocks); b++)
            block_free(blocks[b], crew->sites[i].stream);
    }
    if (crew->sharded)
        moves_free(moves, crew);
    if (ok) {
        model->count = change->count;
        model->generation++;
    } else if (err->code == ERR_MEMORY) {
        error_format_prefix(err, "growing to %zu Gaussians (--max-gaussians sets a limit)",
                            change->count);
    }
    return ok;
}
