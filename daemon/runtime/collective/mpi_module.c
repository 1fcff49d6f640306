#include "runtime/collective/mpi_module.h"

#include <mpi.h>
#include <stdlib.h>

enum { PIECE_BYTES = 1 << 30 }; /* MPI's counts are ints. */

struct channel {
    MPI_Comm comm;
    MPI_Request *requests;
    int count, capacity;
    char error[MPI_MAX_ERROR_STRING];
};

struct mpi {
    struct channel channels[MPI_CHANNELS];
};

static const char *text_of(struct channel *channel, int status)
{
    int length;
    if (status == MPI_SUCCESS)
        return NULL;
    return MPI_Error_string(status, channel->error, &length) == MPI_SUCCESS ? channel->error
                                                                            : "an unknown error";
}

static const char *mpi_open(struct mpi **out, int *rank, int *size)
{
    int used, level;
    if (MPI_Initialized(&used) != MPI_SUCCESS || used)
        return "a launch serves one job, once; launch again to go on";
    if (MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level) != MPI_SUCCESS)
        return "it does not start";
    if (level < MPI_THREAD_MULTIPLE)
        return "this library does not grant MPI_THREAD_MULTIPLE";
    struct mpi *mpi = calloc(1, sizeof *mpi);
    bool ok = mpi && MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN) == MPI_SUCCESS &&
              MPI_Comm_rank(MPI_COMM_WORLD, rank) == MPI_SUCCESS &&
              MPI_Comm_size(MPI_COMM_WORLD, size) == MPI_SUCCESS;
    for (int i = 0; ok && i < MPI_CHANNELS; i++)
        ok = MPI_Comm_dup(MPI_COMM_WORLD, &mpi->channels[i].comm) == MPI_SUCCESS;
    if (!ok) {
        free(mpi);
        return "its communicators cannot be made";
    }
    *out = mpi;
    return NULL;
}

static void mpi_close(struct mpi *mpi)
{
    for (int i = 0; i < MPI_CHANNELS; i++) {
        MPI_Comm_free(&mpi->channels[i].comm);
        free(mpi->channels[i].requests);
    }
    free(mpi);
    MPI_Finalize();
}

static const char *post_piece(struct channel *c, enum mpi_verb verb, int peer, char *data,
                              int bytes)
{
    if (c->count == c->capacity) {
        MPI_Request *more = realloc(c->requests, (2 * (size_t)c->count + 16) * sizeof(MPI_Request));
        if (!more)
            return "no memory for its requests";
        c->requests = more;
        c->capacity = 2 * c->count + 16;
    }
    MPI_Request *request = &c->requests[c->count++];
    if (verb == VERB_SEND)
        return text_of(c, MPI_Isend(data, bytes, MPI_BYTE, peer, 0, c->comm, request));
    if (verb == VERB_RECEIVE)
        return text_of(c, MPI_Irecv(data, bytes, MPI_BYTE, peer, 0, c->comm, request));
    return text_of(c, MPI_Ibcast(data, bytes, MPI_BYTE, peer, c->comm, request));
}

static const char *mpi_post(struct mpi *mpi, enum mpi_channel channel, enum mpi_verb verb, int peer,
                            void *data, size_t bytes)
{
    const char *error = NULL;
    for (size_t done = 0; !error && done < bytes; done += PIECE_BYTES)
        error = post_piece(&mpi->channels[channel], verb, peer, (char *)data + done,
                           bytes - done < PIECE_BYTES ? (int)(bytes - done) : PIECE_BYTES);
    return error;
}

static const char *mpi_poll(struct mpi *mpi, enum mpi_channel channel, bool *all_ended)
{
    struct channel *c = &mpi->channels[channel];
    int ended = 0;
    for (int i = 0; i < c->count; i++) { /* One by one: MPI_Testall would not name the error. */
        int flag, status = MPI_Test(&c->requests[i], &flag, MPI_STATUS_IGNORE);
        if (status != MPI_SUCCESS)
            return text_of(c, status);
        ended += flag;
    }
    *all_ended = ended == c->count;
    if (*all_ended)
        c->count = 0;
    return NULL;
}

static const char *mpi_take(struct mpi *mpi, enum mpi_channel channel, void *data, int bytes,
                            int *peer)
{
    struct channel *c = &mpi->channels[channel];
    MPI_Status message;
    int arrived, status = MPI_Iprobe(MPI_ANY_SOURCE, 0, c->comm, &arrived, &message);
    *peer = status == MPI_SUCCESS && arrived ? message.MPI_SOURCE : -1;
    if (*peer >= 0)
        status = MPI_Recv(data, bytes, MPI_BYTE, *peer, 0, c->comm, MPI_STATUS_IGNORE);
    return text_of(c, status);
}

extern const struct mpi_module gtrain_mpi_module_1;
const struct mpi_module gtrain_mpi_module_1 = {mpi_open, mpi_close, mpi_post, mpi_poll, mpi_take};
