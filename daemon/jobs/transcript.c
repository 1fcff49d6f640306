#include "jobs/transcript.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/text.h"
#include "jobs/logger.h"
#include "proto/json.h"

double time_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    int64_t milliseconds = (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
    return (double)milliseconds / 1000;
}

static void drop_oldest(struct transcript *transcript)
{
    struct transcript_line *line = transcript->oldest;
    transcript->oldest = line->next;
    transcript->first++;
    free(line);
}

bool transcript_add(struct transcript *transcript, double time, enum log_level level,
                    const char *text)
{
    size_t bytes = text_prefix_bytes(text, TRANSCRIPT_MAX_TEXT_BYTES);
    struct transcript_line *line = calloc(1, sizeof *line + bytes + 1);
    if (!line)
        return false;
    line->time = time;
    line->level = level;
    memcpy(line->text, text, bytes);
    *(transcript->oldest ? &transcript->newest->next : &transcript->oldest) = line;
    transcript->newest = line;
    if (++transcript->end - transcript->first > TRANSCRIPT_MAX_LINES)
        drop_oldest(transcript);
    return true;
}

bool transcript_copy(struct transcript *to, const struct transcript *transcript, uint64_t from)
{
    to->first = to->end = MAX(from, transcript->first);
    const struct transcript_line *line = transcript->oldest;
    for (uint64_t number = transcript->first; line; line = line->next, number++)
        if (number >= from && !transcript_add(to, line->time, line->level, line->text))
            return false;
    return true;
}

void transcript_clear(struct transcript *transcript)
{
    while (transcript->oldest)
        drop_oldest(transcript);
}

static bool append_line(cJSON *lines, double time, enum log_level level, const char *text)
{
    cJSON *line = cJSON_CreateObject();
    return json_append(lines, line) && cJSON_AddNumberToObject(line, "time", time) &&
           cJSON_AddStringToObject(line, "level", log_level_name(level)) &&
           cJSON_AddStringToObject(line, "text", text);
}

cJSON *transcript_to_json(const struct transcript *transcript, uint64_t from)
{
    cJSON *lines = cJSON_CreateArray();
    const struct transcript_line *line = transcript->oldest;
    bool complete = true;
    if (from < transcript->first) {
        char notice[64];
        snprintf(notice, sizeof notice, "%" PRIu64 " earlier lines were dropped",
                 transcript->first - from);
        complete = append_line(lines, line ? line->time : time_now(), LOG_WARNING, notice);
    }
    for (uint64_t number = transcript->first; complete && line; line = line->next, number++)
        if (number >= from)
            complete = append_line(lines, line->time, line->level, line->text);
    return json_finish(lines, complete);
}
