#include "proto/frame.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

bool frame_length(const void *header, size_t max_bytes, size_t *bytes, struct error *err)
{
    uint32_t little;
    memcpy(&little, header, sizeof little);
    size_t length = le32toh(little);
    if (length == 0)
        return error_set(err, ERR_USAGE, "the frame is empty");
    if (length > max_bytes)
        return error_set(err, ERR_USAGE,
                         "a frame of %zu bytes is over the limit of %zu (a frame is a 4-byte "
                         "little-endian length, then JSON)",
                         length, max_bytes);
    *bytes = length;
    return true;
}

/* cJSON would cut a string short there, and so turn one path into another. */
static bool holds_nul(const char *body, size_t bytes)
{
    if (memchr(body, '\0', bytes))
        return true;
    for (size_t i = 0; i + 6 <= bytes; i++)
        if (body[i] == '\\' && memcmp(body + ++i, "u0000", 5) == 0)
            return true;
    return false;
}

bool frame_parse(const char *body, size_t bytes, cJSON **out, struct error *err)
{
    if (holds_nul(body, bytes))
        return error_set(err, ERR_USAGE, "the frame is not JSON text: it holds a NUL character");
    const char *end = body;
    cJSON *json = cJSON_ParseWithLengthOpts(body, bytes, &end, false);
    while (json && end < body + bytes && strchr(" \t\r\n", *end))
        end++;
    if (!json || end != body + bytes) {
        cJSON_Delete(json);
        return error_set(err, ERR_USAGE, "the frame is not JSON: it goes wrong at byte %td of %zu",
                         end - body, bytes);
    }
    *out = json;
    return true;
}

char *frame_of_text(const char *text, size_t *bytes)
{
    size_t length = strlen(text);
    char *frame = malloc(FRAME_HEADER_BYTES + length + 1);
    if (frame) {
        uint32_t little = htole32((uint32_t)length);
        memcpy(frame, &little, sizeof little);
        memcpy(frame + FRAME_HEADER_BYTES, text, length + 1);
        *bytes = FRAME_HEADER_BYTES + length;
    }
    return frame;
}

char *frame_encode(const cJSON *message, size_t *bytes)
{
    char *text = message ? cJSON_PrintUnformatted(message) : NULL;
    char *frame = text ? frame_of_text(text, bytes) : NULL;
    cJSON_free(text);
    return frame;
}
