/* What gtrain-mpi.so offers. It alone links MPI, so that gtraind starts without. No call waits for
 * another process, but `open` and `close`. Each returns NULL, or the text of MPI's error.
 * Threads: one at a time on each channel; `open` and `close` on the same one. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define MPI_MODULE_FILE "gtrain-mpi.so"
#define MPI_MODULE_SYMBOL "gtrain_mpi_module_1" /* The number changes with this file. */

/* Messages on one channel never meet those on another. */
enum mpi_channel { CHANNEL_CONTROL, CHANNEL_DATA, CHANNEL_FAILURE, MPI_CHANNELS };
enum mpi_verb { VERB_SEND, VERB_RECEIVE, VERB_BROADCAST };

struct mpi;

struct mpi_module {
    const char *(*open)(struct mpi **out, int *rank, int *size);
    void (*close)(struct mpi *mpi);

    const char *(*post)(struct mpi *mpi, enum mpi_channel channel, enum mpi_verb verb, int peer,
                        void *data, size_t bytes);
    const char *(*poll)(struct mpi *mpi, enum mpi_channel channel, bool *all_ended);

    /* Receives a short message from any process, if one has come. Else *peer is negative. */
    const char *(*take)(struct mpi *mpi, enum mpi_channel channel, void *data, int bytes,
                        int *peer);
};
