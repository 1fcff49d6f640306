/* This process's place among those that mpirun or srun started, as their environment tells it.
 * gtrainctl includes this too. */
#pragma once

#include <stdlib.h>
#include <string.h>

#include "base/common.h"

/* gtrainctl sets it to "on" for the daemons of one job. A user's "off" keeps the ranks apart. */
#define LAUNCH_VARIABLE "GTRAIN_MPI"

struct launch_place {
    unsigned rank, size;             /* 0 of 1 without a launcher. */
    unsigned local_rank, local_size; /* On this machine. */
};

/* Open MPI's name comes first, then MPICH's and Slurm's: mpirun may itself run under srun. */
static inline unsigned launch_number(const char *open_mpi, const char *mpich, const char *slurm,
                                     unsigned least)
{
    const char *text = getenv(open_mpi) ? getenv(open_mpi)
                       : getenv(mpich)  ? getenv(mpich)
                                        : getenv(slurm);
    long number = text ? strtol(text, NULL, 10) : 0;
    return (unsigned)CLAMP(number, (long)least, 1L << 20);
}

static inline bool launch_variable_is(const char *value)
{
    const char *text = getenv(LAUNCH_VARIABLE);
    return text && strcmp(text, value) == 0;
}

static inline struct launch_place launch_place_of_process(void)
{
    return (struct launch_place){
        launch_number("OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID", 0),
        launch_number("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS", 1),
        launch_number("OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "SLURM_LOCALID", 0),
        launch_number("OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS", "SLURM_STEP_TASKS_PER_NODE",
                      1)};
}

/* A daemon that was started any other way is on its own, under a launcher too. */
static inline struct launch_place launch_place_of_daemon(void)
{
    return launch_variable_is("on") ? launch_place_of_process() : (struct launch_place){0, 1, 0, 1};
}
