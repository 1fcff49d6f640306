#include "proto/message.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "proto/frame.h"
#include "proto/json.h"
#include "proto/methods.h"
#include "tests/support/harness.h"

/* Takes `message` across the wire; the copy has no NUL after it, so ASan sees an overrun. */
static cJSON *through_frame(cJSON *message)
{
    size_t frame_bytes, bytes = 0;
    struct error err;
    cJSON *received = NULL;
    char *frame = frame_encode(message, &frame_bytes);
    char *body = malloc(frame_bytes - FRAME_HEADER_BYTES);
    memcpy(body, frame + FRAME_HEADER_BYTES, frame_bytes - FRAME_HEADER_BYTES);
    bool ok = frame_length(frame, FRAME_MAX_REQUEST_BYTES, &bytes, &err) &&
              frame_parse(body, bytes, &received, &err);
    free(body);
    free(frame);
    cJSON_Delete(message);
    return ok ? received : NULL;
}

TEST(a_length_is_little_endian_and_bounded)
{
    size_t bytes;
    struct error err;
    CHECK(t, frame_length("\x01\x02\x00\x00", 513, &bytes, &err) && bytes == 513);
    CHECK(t, !frame_length("\x01\x02\x00\x00", 512, &bytes, &err) && strstr(err.text, "513"));
    CHECK(t, !frame_length("\xff\xff\xff\xff", 512, &bytes, &err));
    CHECK(t, !frame_length("\0\0\0\0", 512, &bytes, &err) && strstr(err.text, "empty"));
}

TEST(a_body_is_one_json_value_without_nul)
{
    const char *good[] = {"{}", " {} \r\n", "\"\\\\u0000\""};
    const char *bad[] = {"{", "{}{}", "{} x", " ", "{\"a\":NaN}", "\"a\\u0000b\""};
    cJSON *json;
    struct error err;
    for (size_t i = 0; i < COUNT_OF(good); i++) {
        REQUIRE_THAT(t, frame_parse(good[i], strlen(good[i]), &json, &err), "%s", good[i]);
        cJSON_Delete(json);
    }
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        CHECK_THAT(t, !frame_parse(bad[i], strlen(bad[i]), &json, &err), "%s", bad[i]);
    CHECK(t, !frame_parse("{}\0", 3, &json, &err));
}

TEST(a_request_survives_the_wire)
{
    cJSON *json = through_frame(message_request(7, "status", cJSON_Parse("{\"id\": 3}")));
    struct message message;
    struct error err;
    REQUIRE(t, message_parse(json, &message, &err) && message.type == MESSAGE_REQUEST);
    CHECK(t, message.id->valuedouble == 7 && strcmp(message.method, "status") == 0);
    CHECK(t, json_number(message.params, "id") == 3);
    cJSON_Delete(json);
}

TEST(every_error_code_survives_the_wire)
{
    for (enum error_code code = ERR_USAGE; code <= ERR_DENIED; code++) {
        const struct error sent = {code, "100%s \"quoted\""};
        cJSON *json = through_frame(message_error(NULL, RPC_FAILED, &sent));
        struct message message;
        struct error err;
        CHECK(t, message_parse(json, &message, &err) && message.type == MESSAGE_ERROR);
        CHECK(t, message.error.code == code && strcmp(message.error.text, sent.text) == 0);
        cJSON_Delete(json);
    }
}

TEST(damaged_requests_are_refused_or_understood)
{
    const char request[] = "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"fetch\","
                           "\"params\":{\"id\":1,\"file\":\"a\\u00e4\",\"offset\":5}}";
    int understood = 0;
    for (int round = 0; round < 20000; round++) {
        size_t bytes = sizeof request - 1 - (round % 2 ? random_below(&t->random, 40) : 0);
        char *body = memcpy(malloc(bytes), request, bytes);
        body[random_below(&t->random, (uint32_t)bytes)] = (char)random_next(&t->random);
        cJSON *json = NULL;
        struct message message;
        enum method method;
        struct error err = {0};
        if (frame_parse(body, bytes, &json, &err) && message_parse(json, &message, &err) &&
            method_find(message.method, &method, &err) &&
            method_check_params(method, message.params, &err))
            understood++;
        else
            CHECK(t, err.code == ERR_USAGE && err.text[0]);
        cJSON_Delete(json);
        free(body);
    }
    CHECK(t, understood > 0);
}

TEST(params_are_checked_against_the_table)
{
    const char *cases[][2] = {
        {"{}", "'id' is missing"},
        {"{\"id\": null}", "'id' is missing"},
        {"{\"id\": \"1\"}", "'id' must be a whole number"},
        {"{\"id\": 1.5}", "'id' must be a whole number"},
        {"{\"id\": -1}", "'id' must be a whole number"},
        {"{\"id\": 1e999}", "'id' must be a whole number"},
        {"{\"id\": 1, \"follow\": 1}", "'follow' must be true or false"},
        {"{\"id\": 1, \"folow\": true}", "did you mean 'follow'"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        cJSON *params = cJSON_Parse(cases[i][0]);
        struct error err = {0};
        CHECK_THAT(t,
                   !method_check_params(METHOD_WAIT, params, &err) && strstr(err.text, cases[i][1]),
                   "%s: %s", cases[i][0], err.text);
        cJSON_Delete(params);
    }
}

TEST(the_manual_has_a_section_for_every_method_that_names_its_params)
{
    char manual[32768] = "", wanted[64];
    FILE *file = fopen(PROTOCOL_MANUAL, "r");
    REQUIRE(t, file);
    CHECK(t, fread(manual, 1, sizeof manual - 1, file) > 0);
    fclose(file);
    for (const struct method_spec *spec = method_specs; spec < method_specs + METHOD_COUNT;
         spec++) {
        snprintf(wanted, sizeof wanted, "\n### %s\n", spec->name);
        const char *section = strstr(manual, wanted);
        REQUIRE_THAT(t, section, "no section on %s", spec->name);
        const char *end = strstr(section + 1, "\n#");
        for (size_t i = 0; i < METHOD_MAX_PARAMS && spec->params[i].name; i++) {
            snprintf(wanted, sizeof wanted, "`%s`", spec->params[i].name);
            const char *mention = strstr(section, wanted);
            CHECK_THAT(t, mention && (!end || mention < end), "%s lacks %s", spec->name, wanted);
        }
    }
}
