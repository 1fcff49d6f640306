/* The jobs' records, logs and metrics, in SQLite.
 * Threads: one writer, and any number of readers, which never wait for its commits. Never the
 * loop, and never with the queue's lock held. */
#pragma once

#include <sys/types.h>

#include "jobs/history.h"
#include "jobs/transcript.h"

struct database;

/* A row owns what it points to. The first group of fields is only written, to be searched by. */
struct job_row {
    int64_t id;
    bool removed;
    uid_t owner;
    char *tag, *key; /* May be NULL. */
    bool unfinished;
    bool is_unlisted;    /* It is then not found by its key either. */
    double expires_from; /* Seconds since 1970; NaN while retention must spare it. */
    uint64_t disk_bytes;

    char *description; /* JSON: what clients see. */
    char *particulars; /* JSON: what else the queue needs. */
    struct history history;
    struct transcript lines; /* To write: the new ones. Read: all. */
    uint64_t first_line;     /* To write: those before it go. */
};

void job_row_close(struct job_row *row);

/* Until the first durable write, one that is not `durable` never waits for the disk. */
MUST_CHECK bool database_open(const char *path, bool durable, struct database **out,
                              struct error *err);
void database_close(struct database *database); /* Accepts NULL. */

/* All the rows, or none. */
MUST_CHECK bool database_write(struct database *database, const struct job_row *rows, size_t count,
                               bool durable, struct error *err);

/* ERR_NOT_FOUND if there is none. Close the row after a failure too. */
MUST_CHECK bool database_load(struct database *database, int64_t id, struct job_row *row,
                              struct error *err);

enum question {
    /* These give ids, lowest first. */
    ASK_UNFINISHED,
    ASK_LISTED,   /* With descriptions: the newest `number` of `owner` with the tag `text`. */
    ASK_KEYED,    /* The newest of `owner` with the key `text`. */
    ASK_EXPIRED,  /* Those that retention may remove since before the time `number`. */
    ASK_UNLISTED, /* The same, of those that ASK_LISTED leaves out. */
    ASK_MENTIONS, /* One of `owner` whose description holds `text`. */
    /* These give one number. */
    ASK_DISK_BYTES, /* Of `owner`. */
    ASK_LAST_ID,    /* That was ever written. */
    QUESTION_COUNT,
};

#define ANY_OWNER ((uid_t)-1)

struct query {
    enum question question;
    uid_t owner;      /* ASK_LISTED accepts ANY_OWNER, */
    const char *text; /* and NULL. */
    double number;
};

/* `on_row` must not use the database, and returns false if memory ran out. */
MUST_CHECK bool database_each(struct database *database, const struct query *query,
                              bool (*on_row)(void *context, int64_t id, const char *description),
                              void *context, struct error *err);

/* The last number that the query gives, or 0. */
MUST_CHECK bool database_ask(struct database *database, const struct query *query, int64_t *answer,
                             struct error *err);
