#include "jobs/database.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SCHEMA_VERSION = 1, BUSY_MS = 10000 };

static const char schema[] =
    "BEGIN;"
    "CREATE TABLE jobs (id INTEGER PRIMARY KEY AUTOINCREMENT, owner INTEGER NOT NULL, tag TEXT,"
    " key TEXT, unfinished INTEGER NOT NULL, expires_from REAL, disk_bytes INTEGER NOT NULL,"
    " description TEXT NOT NULL, particulars TEXT NOT NULL, history BLOB);"
    "CREATE INDEX jobs_by_owner ON jobs (owner, key, disk_bytes);"
    "CREATE TABLE lines (job INTEGER, number INTEGER, time REAL, level INTEGER, text TEXT,"
    " PRIMARY KEY (job, number)) WITHOUT ROWID;"
    "PRAGMA user_version = 1;"
    "COMMIT";

enum statement {
    PUT_JOB = QUESTION_COUNT,
    DROP_JOB,
    PUT_LINE,
    DROP_LINES,
    GET_JOB,
    GET_LINES,
    GET_VERSION,
    STATEMENT_COUNT,
};

/* In a question, ?1 is the owner, ?2 the text and ?3 the number.
 * No user's key is empty, so that one marks a job as unlisted. */
static const char *const sql[STATEMENT_COUNT] = {
    [ASK_UNFINISHED] = "SELECT id FROM jobs WHERE unfinished ORDER BY id",
    [ASK_LISTED] = ("SELECT id, description FROM jobs WHERE id IN (SELECT id FROM jobs"
                    " WHERE (?1 IS NULL OR owner = ?1) AND (?2 IS NULL OR tag = ?2)"
                    " AND key IS NOT '' ORDER BY id DESC LIMIT ?3) ORDER BY id"),
    [ASK_KEYED] = "SELECT max(id) FROM jobs WHERE owner = ?1 AND key = ?2",
    /* Older daemons stored no time for a job that was resumed unfetched, however it ended. */
    [ASK_EXPIRED] = ("SELECT id FROM jobs WHERE coalesce(expires_from < ?3, NOT unfinished"
                     " AND NOT instr(description, '\"state\":\"done\"')) ORDER BY id"),
    [ASK_UNLISTED] = "SELECT id FROM jobs WHERE expires_from < ?3 AND key = '' ORDER BY id",
    [ASK_MENTIONS] = "SELECT id FROM jobs WHERE owner = ?1 AND instr(description, ?2) LIMIT 1",
    [ASK_DISK_BYTES] = "SELECT sum(disk_bytes) FROM jobs WHERE owner = ?1",
    [ASK_LAST_ID] = "SELECT seq FROM sqlite_sequence",
    [PUT_JOB] = "INSERT OR REPLACE INTO jobs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
    [DROP_JOB] = "DELETE FROM jobs WHERE id = ?",
    [PUT_LINE] = "INSERT OR REPLACE INTO lines VALUES (?, ?, ?, ?, ?)",
    [DROP_LINES] = "DELETE FROM lines WHERE job = ? AND number < ?",
    [GET_JOB] = "SELECT description, particulars, history FROM jobs WHERE id = ?",
    [GET_LINES] = "SELECT number, time, level, text FROM lines WHERE job = ? ORDER BY number",
    [GET_VERSION] = "PRAGMA user_version",
};

struct channel {
    sqlite3 *handle;
    sqlite3_stmt *statements[STATEMENT_COUNT]; /* Prepared at first use. */
};

struct database {
    struct channel writer, reader;
    pthread_mutex_t reader_mutex;
    bool durable;
};

void job_row_close(struct job_row *row)
{
    free(row->tag);
    free(row->key);
    cJSON_free(row->description);
    cJSON_free(row->particulars);
    history_clear(&row->history);
    transcript_clear(&row->lines);
    *row = (struct job_row){0};
}

static bool check(const struct channel *channel, int rc, struct error *err)
{
    if (rc == SQLITE_OK || rc == SQLITE_ROW || rc == SQLITE_DONE)
        return true;
    int cause = rc == SQLITE_IOERR ? sqlite3_system_errno(channel->handle) : 0;
    return error_set(err, rc == SQLITE_NOMEM ? ERR_MEMORY : ERR_IO, "the job database: %s",
                     cause ? strerror(cause) : sqlite3_errstr(rc));
}

static bool execute(struct channel *channel, const char *text, struct error *err)
{
    return check(channel, sqlite3_exec(channel->handle, text, NULL, NULL, NULL), err);
}

/* Binding borrows, and so cannot fail. Whoever steps a statement resets it. */
static bool prepare(struct channel *channel, int which, sqlite3_stmt **out, struct error *err)
{
    sqlite3_stmt **slot = &channel->statements[which];
    int rc = *slot ? SQLITE_OK : sqlite3_prepare_v2(channel->handle, sql[which], -1, slot, NULL);
    *out = *slot;
    return check(channel, rc, err);
}

static bool finish(struct channel *channel, sqlite3_stmt *statement, int rc, struct error *err)
{
    bool ok = check(channel, rc, err);
    sqlite3_reset(statement);
    sqlite3_clear_bindings(statement);
    return ok;
}

/* unix-excl keeps the log's index on the heap, so that the file may be on a network drive. */
static bool channel_open(struct channel *channel, const char *path, struct error *err)
{
    int rc = sqlite3_open_v2(path, &channel->handle, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
                             "unix-excl");
    return check(channel, rc, err) &&
           check(channel, sqlite3_busy_timeout(channel->handle, BUSY_MS), err) &&
           execute(channel, "PRAGMA synchronous = OFF; PRAGMA cache_size = -256", err);
}

static void channel_close(struct channel *channel)
{
    for (size_t i = 0; i < STATEMENT_COUNT; i++)
        sqlite3_finalize(channel->statements[i]);
    sqlite3_close(channel->handle);
}

static bool make_durable(struct database *database, struct error *err)
{
    database->durable =
        database->durable || execute(&database->writer, "PRAGMA synchronous = FULL", err);
    return database->durable;
}

static bool check_schema(struct channel *writer, struct error *err)
{
    sqlite3_stmt *statement;
    if (!prepare(writer, GET_VERSION, &statement, err))
        return false;
    int rc = sqlite3_step(statement), version = sqlite3_column_int(statement, 0);
    if (!finish(writer, statement, rc, err))
        return false;
    if (version != 0 && version != SCHEMA_VERSION)
        return error_set(err, ERR_INPUT, "its schema is version %d, and this gtraind knows only %d",
                         version, SCHEMA_VERSION);
    return execute(writer, "PRAGMA journal_mode = WAL; PRAGMA journal_size_limit = 4194304", err) &&
           (version != 0 || execute(writer, schema, err));
}

bool database_open(const char *path, bool durable, struct database **out, struct error *err)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600); /* SQLite would let others read. */
    if (fd < 0)
        return error_set(err, ERR_IO, "cannot write %s: %s", path, strerror(errno));
    close(fd);
    struct database *database = calloc(1, sizeof *database);
    if (!database)
        return error_set(err, ERR_MEMORY, "no memory for the job database");
    pthread_mutex_init(&database->reader_mutex, NULL);
    if (channel_open(&database->writer, path, err) && (!durable || make_durable(database, err)) &&
        check_schema(&database->writer, err) && channel_open(&database->reader, path, err)) {
        *out = database;
        return true;
    }
    database_close(database);
    return error_prefix(err, "%s", path);
}

void database_close(struct database *database)
{
    if (!database)
        return;
    channel_close(&database->reader);
    channel_close(&database->writer);
    pthread_mutex_destroy(&database->reader_mutex);
    free(database);
}

static bool put_job(struct channel *writer, const struct job_row *row, struct error *err)
{
    sqlite3_stmt *s;
    if (!prepare(writer, row->removed ? DROP_JOB : PUT_JOB, &s, err))
        return false;
    sqlite3_bind_int64(s, 1, row->id);
    if (!row->removed) {
        sqlite3_bind_int64(s, 2, row->owner);
        sqlite3_bind_text(s, 3, row->tag, -1, SQLITE_STATIC);
        sqlite3_bind_text(s, 4, row->is_unlisted ? "" : row->key, -1, SQLITE_STATIC);
        sqlite3_bind_int(s, 5, row->unfinished);
        sqlite3_bind_double(s, 6, row->expires_from); /* NaN is stored as NULL. */
        sqlite3_bind_int64(s, 7, (int64_t)row->disk_bytes);
        sqlite3_bind_text(s, 8, row->description, -1, SQLITE_STATIC);
        sqlite3_bind_text(s, 9, row->particulars, -1, SQLITE_STATIC);
        sqlite3_bind_blob64(s, 10, row->history.samples, row->history.count * sizeof(struct sample),
                            SQLITE_STATIC);
    }
    return finish(writer, s, sqlite3_step(s), err);
}

static bool put_lines(struct channel *writer, const struct job_row *row, struct error *err)
{
    sqlite3_stmt *s;
    if (!prepare(writer, DROP_LINES, &s, err))
        return false;
    sqlite3_bind_int64(s, 1, row->id);
    sqlite3_bind_int64(s, 2, row->removed ? INT64_MAX : (int64_t)row->first_line);
    bool ok = finish(writer, s, sqlite3_step(s), err) && prepare(writer, PUT_LINE, &s, err);
    int64_t number = (int64_t)row->lines.first;
    for (const struct transcript_line *line = row->lines.oldest; ok && line; line = line->next) {
        sqlite3_bind_int64(s, 1, row->id);
        sqlite3_bind_int64(s, 2, number++);
        sqlite3_bind_double(s, 3, line->time);
        sqlite3_bind_int(s, 4, (int)line->level);
        sqlite3_bind_text(s, 5, line->text, -1, SQLITE_STATIC);
        ok = finish(writer, s, sqlite3_step(s), err);
    }
    return ok;
}

static void roll_back(struct channel *writer)
{
    if (!sqlite3_get_autocommit(writer->handle))
        sqlite3_exec(writer->handle, "ROLLBACK", NULL, NULL, NULL);
}

bool database_write(struct database *database, const struct job_row *rows, size_t count,
                    bool durable, struct error *err)
{
    struct channel *writer = &database->writer;
    roll_back(writer); /* The last rollback may have failed too. */
    bool ok = (!durable || make_durable(database, err)) && execute(writer, "BEGIN IMMEDIATE", err);
    for (size_t i = 0; ok && i < count; i++)
        ok = put_job(writer, &rows[i], err) && put_lines(writer, &rows[i], err);
    ok = ok && execute(writer, "COMMIT", err);
    roll_back(writer);
    return ok;
}

/* As cJSON would allocate it, like the text of a row that is to be written. */
static char *copy_text(sqlite3_stmt *s, int column)
{
    const char *text = (const char *)sqlite3_column_text(s, column);
    char *copy = text ? cJSON_malloc(strlen(text) + 1) : NULL;
    return copy ? memcpy(copy, text, strlen(text) + 1) : NULL;
}

static bool get_job(struct channel *reader, struct job_row *row, struct error *err)
{
    sqlite3_stmt *s;
    if (!prepare(reader, GET_JOB, &s, err))
        return false;
    sqlite3_bind_int64(s, 1, row->id);
    int rc = sqlite3_step(s);
    if (rc == SQLITE_ROW) {
        row->description = copy_text(s, 0);
        row->particulars = copy_text(s, 1);
        const void *samples = sqlite3_column_blob(s, 2);
        size_t count = samples ? (size_t)sqlite3_column_bytes(s, 2) / sizeof(struct sample) : 0;
        if (!history_copy(&row->history, samples, count) || !row->description || !row->particulars)
            rc = SQLITE_NOMEM;
    }
    return finish(reader, s, rc, err) &&
           (rc == SQLITE_ROW || error_set(err, ERR_NOT_FOUND, "there is no job %" PRId64, row->id));
}

static bool get_lines(struct channel *reader, struct job_row *row, struct error *err)
{
    sqlite3_stmt *s;
    if (!prepare(reader, GET_LINES, &s, err))
        return false;
    sqlite3_bind_int64(s, 1, row->id);
    int rc;
    while ((rc = sqlite3_step(s)) == SQLITE_ROW) {
        const char *text = (const char *)sqlite3_column_text(s, 3);
        if (!row->lines.oldest)
            row->lines.first = row->lines.end = (uint64_t)sqlite3_column_int64(s, 0);
        if (!text || !transcript_add(&row->lines, sqlite3_column_double(s, 1),
                                     (enum log_level)sqlite3_column_int(s, 2), text))
            return finish(reader, s, SQLITE_NOMEM, err);
    }
    return finish(reader, s, rc, err);
}

bool database_load(struct database *database, int64_t id, struct job_row *row, struct error *err)
{
    *row = (struct job_row){.id = id};
    pthread_mutex_lock(&database->reader_mutex);
    bool ok = get_job(&database->reader, row, err) && get_lines(&database->reader, row, err);
    pthread_mutex_unlock(&database->reader_mutex);
    return ok;
}

bool database_each(struct database *database, const struct query *query,
                   bool (*on_row)(void *context, int64_t id, const char *description),
                   void *context, struct error *err)
{
    sqlite3_stmt *s;
    pthread_mutex_lock(&database->reader_mutex);
    bool ok = prepare(&database->reader, (int)query->question, &s, err);
    if (ok) { /* SQLite refuses the parameters that a question lacks, and no harm is done. */
        if (query->owner != ANY_OWNER)
            sqlite3_bind_int64(s, 1, query->owner);
        sqlite3_bind_text(s, 2, query->text, -1, SQLITE_STATIC);
        sqlite3_bind_double(s, 3, query->number);
        int rc;
        while ((rc = sqlite3_step(s)) == SQLITE_ROW &&
               on_row(context, sqlite3_column_int64(s, 0), (const char *)sqlite3_column_text(s, 1)))
            continue;
        ok = finish(&database->reader, s, rc == SQLITE_ROW ? SQLITE_NOMEM : rc, err);
    }
    pthread_mutex_unlock(&database->reader_mutex);
    return ok;
}

static bool on_answer(void *answer, int64_t number, const char *description)
{
    (void)description;
    *(int64_t *)answer = number;
    return true;
}

bool database_ask(struct database *database, const struct query *query, int64_t *answer,
                  struct error *err)
{
    *answer = 0;
    return database_each(database, query, on_answer, answer, err);
}
