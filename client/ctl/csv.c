#include "client/ctl/csv.h"

#include <stdlib.h>

#include "client/ctl/print.h"
#include "client/lib/fields.h"

enum { MAX_COLUMNS = 256 };

struct record {
    FILE *stream;
    char *text;
    size_t bytes, cells;
};

static void record_open(struct record *record)
{
    *record = (struct record){0};
    record->stream = open_memstream(&record->text, &record->bytes);
}

static void record_print(struct record *record)
{
    if (record->stream && fclose(record->stream) == 0)
        print_line(stdout, "%s", record->text);
    free(record->text);
}

/* A spreadsheet would run a cell that starts like a formula, so an apostrophe goes first. */
static void put_text(struct record *record, const char *text, bool is_number)
{
    FILE *out = record->stream;
    if (!out)
        return;
    bool is_quoted = strpbrk(text, ",\";") != NULL;
    fputs(record->cells++ ? "," : "", out);
    fputs(is_quoted ? "\"" : "", out);
    fputs(!is_number && text[0] && strchr("=+-@", text[0]) ? "'" : "", out);
    for (; *text; text++) {
        if (*text == '"')
            fputc('"', out);
        fputc(*text, out);
    }
    fputs(is_quoted ? "\"" : "", out);
}

static void put_value(struct record *record, const cJSON *value)
{
    char text[1024] = "";
    if (cJSON_IsString(value)) {
        put_text(record, value->valuestring, false);
        return;
    }
    if (cJSON_IsNumber(value))
        snprintf(text, sizeof text, "%.15g", value->valuedouble);
    if (cJSON_IsBool(value))
        snprintf(text, sizeof text, "%s", cJSON_IsTrue(value) ? "true" : "false");
    for (const cJSON *item = cJSON_IsArray(value) ? value->child : NULL; item; item = item->next)
        if (cJSON_IsString(item))
            snprintf(text + strlen(text), sizeof text - strlen(text), "%s%s", text[0] ? " " : "",
                     item->valuestring);
    put_text(record, text, cJSON_IsNumber(value));
}

struct columns {
    size_t count;
    const char *groups[MAX_COLUMNS]; /* The job's member that holds it; NULL for the job itself. */
    const char *names[MAX_COLUMNS];
};

/* Of two with one name, such as "steps", the first stands. */
static void columns_add(struct columns *columns, const char *group, const char *name)
{
    for (size_t i = 0; i < columns->count; i++)
        if (strcmp(columns->names[i], name) == 0)
            return;
    if (columns->count < MAX_COLUMNS) {
        columns->groups[columns->count] = group;
        columns->names[columns->count++] = name;
    }
}

void csv_print_jobs(const cJSON *reply)
{
    static const char *const own[] = {"id",    "name", "tag",   "kind",    "input",
                                      "state", "step", "steps", "devices", "elapsed_seconds",
                                      "error"};
    static const char *const groups[] = {"summary", "options"};
    struct columns columns = {0};
    struct record record;
    for (size_t i = 0; i < COUNT_OF(own); i++)
        columns_add(&columns, NULL, own[i]);
    for (size_t i = 0; i < COUNT_OF(groups); i++)
        for (const cJSON *job = gtrain_first(reply, "jobs"); job; job = job->next)
            for (const cJSON *field = gtrain_first(job, groups[i]); field; field = field->next)
                if (field->string)
                    columns_add(&columns, groups[i], field->string);
    record_open(&record);
    for (size_t i = 0; i < columns.count; i++)
        put_text(&record, columns.names[i], false);
    record_print(&record);
    for (const cJSON *job = gtrain_first(reply, "jobs"); job; job = job->next) {
        record_open(&record);
        for (size_t i = 0; i < columns.count; i++)
            put_value(&record, json_get(columns.groups[i] ? json_get(job, columns.groups[i]) : job,
                                        columns.names[i]));
        record_print(&record);
    }
}

void csv_print_history(const cJSON *reply)
{
    static const char *const own[] = {"step", "seconds", "steps_per_second"};
    const cJSON *cells[MAX_COLUMNS];
    size_t count = 0;
    struct record record;
    record_open(&record);
    for (; count < COUNT_OF(own); count++) {
        put_text(&record, own[count], false);
        cells[count] = gtrain_first(reply, own[count]);
    }
    for (const cJSON *series = gtrain_first(reply, "metrics");
         series && series->string && count < MAX_COLUMNS; series = series->next) {
        put_text(&record, series->string, false);
        cells[count++] = series->child;
    }
    record_print(&record);
    while (cells[0]) {
        record_open(&record);
        for (size_t i = 0; i < count; i++) {
            put_value(&record, cells[i]);
            cells[i] = cells[i] ? cells[i]->next : NULL;
        }
        record_print(&record);
    }
}
