#include "proto/options.h"

#include <string.h>

#include "proto/json.h"
#include "tests/support/harness.h"

struct sample {
    int64_t max_count, degree;
    double rate, limit_seconds;
    int mode;
    bool sync;
    struct option_colour background;
};

#define AT(field) offsetof(struct sample, field)

/* clang-format off */
static const struct option_spec specs[] = {
    {.name = "max-count", .type = OPTION_INT, .offset = AT(max_count), .min = 1,
     .max = 999999999999999, .preset = "7"},
    {.name = "degree", .type = OPTION_INT, .offset = AT(degree), .max = 3, .unset = -1},
    {.name = "rate", .type = OPTION_NUMBER, .offset = AT(rate), .max = 1, .preset = "0.5"},
    {.name = "limit", .type = OPTION_DURATION, .offset = AT(limit_seconds), .min = 1, .max = 1e6},
    {.name = "mode", .type = OPTION_CHOICE, .offset = AT(mode), .choices = "shard|replicate",
     .preset = "replicate"},
    {.name = "sync", .type = OPTION_FLAG, .offset = AT(sync), .preset = "false"},
    {.name = "background", .type = OPTION_COLOUR, .offset = AT(background), .preset = "black"},
};
/* clang-format on */

static const struct option_table table = {
    .specs = specs, .count = COUNT_OF(specs), .struct_bytes = sizeof(struct sample)};

static bool read_sample(const char *text, struct sample *sample, struct error *err)
{
    cJSON *json = cJSON_Parse(text);
    bool ok = json && options_from_json(&table, json, sample, err);
    cJSON_Delete(json);
    return ok;
}

TEST(defaults_fill_what_is_missing_or_null)
{
    struct sample sample;
    struct error err;
    REQUIRE(t, read_sample("{\"rate\": null}", &sample, &err));
    CHECK(t, sample.max_count == 7 && sample.degree == -1 && sample.rate == 0.5);
    CHECK(t, sample.limit_seconds == 0 && sample.mode == 1 && !sample.sync);
    cJSON *json = options_to_json(&table, &sample);
    CHECK(t, cJSON_GetArraySize(json) == COUNT_OF(specs) && json_number(json, "max_count") == 7);
    CHECK(t, !json_get(json, "degree") && !json_get(json, "limit"));
    cJSON_Delete(json);
}

TEST(json_types_and_typed_text_mean_the_same)
{
    const char *forms[] = {
        "{\"max_count\": 999999999999999, \"degree\": 0, \"limit\": 5400, \"mode\": \"shard\","
        " \"sync\": true, \"background\": [1, 0.5, 0]}",
        "{\"max-count\": \"999999999999999\", \"degree\": \"0\", \"limit\": \"1h30m\","
        " \"mode\": \"Shard\", \"sync\": \"yes\", \"background\": \"1, .5, 0\"}",
    };
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        struct sample sample;
        struct error err = {0};
        REQUIRE_THAT(t, read_sample(forms[i], &sample, &err), "%s", err.text);
        CHECK(t, sample.max_count == 999999999999999 && sample.degree == 0);
        CHECK(t, sample.limit_seconds == 5400 && sample.mode == 0 && sample.sync);
        CHECK(t, sample.background.rgb[0] == 1 && sample.background.rgb[1] == 0.5f);
    }
}

TEST(durations_take_units)
{
    const struct {
        const char *text;
        double seconds;
    } cases[] = {{"90", 90}, {"90s", 90}, {"5m", 300}, {"1.5h", 5400}, {"1d1h1m1s", 90061}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct sample sample = {0};
        struct error err;
        CHECK(t, option_parse(options_find(&table, "limit"), cases[i].text, &sample, &err));
        CHECK_THAT(t, sample.limit_seconds == cases[i].seconds, "%s", cases[i].text);
    }
}

TEST(a_bad_value_is_refused_with_its_flag_and_its_text)
{
    const char *cases[][2] = {
        {"max-count", "0"},      {"max-count", "1.5"},
        {"max-count", "30.000"}, {"max-count", "30,000"},
        {"max-count", "0x10"},   {"max-count", "1e30"},
        {"max-count", ""},       {"degree", "-1"},
        {"rate", "nan"},         {"rate", "inf"},
        {"rate", "0,5"},         {"limit", "1h30"},
        {"limit", "5ms"},        {"limit", "1m1h"},
        {"limit", "1h-5m"},      {"limit", "m"},
        {"mode", "shar"},        {"mode", "shard|replicate"},
        {"sync", "maybe"},       {"background", "255,0,0"},
        {"background", "1,1"},   {"background", "1,1,1,1"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct sample sample;
        struct error err = {0};
        bool ok = option_parse(options_find(&table, cases[i][0]), cases[i][1], &sample, &err);
        CHECK_THAT(t,
                   !ok && err.code == ERR_USAGE && strstr(err.text, cases[i][0]) &&
                       strstr(err.text, cases[i][1]),
                   "--%s %s: %s", cases[i][0], cases[i][1], err.text);
    }
}

TEST(a_value_of_the_wrong_json_type_is_refused)
{
    const char *cases[] = {"[]",
                           "{\"degree\": true}",
                           "{\"degree\": [1]}",
                           "{\"degree\": 1e999}",
                           "{\"mode\": 0}",
                           "{\"background\": {}}",
                           "{\"background\": []}"};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct sample sample;
        struct error err = {0};
        CHECK_THAT(t, !read_sample(cases[i], &sample, &err) && err.code == ERR_USAGE, "%s",
                   cases[i]);
    }
}

TEST(a_mistyped_name_suggests_the_nearest_and_a_strange_one_none)
{
    const char *cases[][2] = {
        {"max_cuont", "max-count"}, {"count", "max-count"}, {"SYNC", "sync"}, {"snyc", "sync"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *nearest = options_suggest(&table, cases[i][0]);
        CHECK_THAT(t, nearest && strcmp(nearest, cases[i][1]) == 0, "%s", cases[i][0]);
    }
    CHECK(t, !options_suggest(&table, "banana") && !options_suggest(&table, ""));
}

TEST(what_is_written_reads_back_the_same)
{
    for (int round = 0; round < 200; round++) {
        struct sample want = {.max_count = 1 + (int64_t)(random_unit(&t->random) * 9e14),
                              .degree = (int64_t)random_below(&t->random, 5) - 1,
                              .mode = (int)random_below(&t->random, 2)};
        for (int channel = 0; channel < 3; channel++)
            want.background.rgb[channel] = (float)random_unit(&t->random);
        cJSON *json = options_to_json(&table, &want);
        char *text = cJSON_Print(json);
        struct sample got = {0};
        struct error err;
        CHECK_THAT(t, read_sample(text, &got, &err), "%s", text);
        CHECK(t, got.max_count == want.max_count && got.degree == want.degree);
        CHECK(t, got.mode == want.mode);
        for (int channel = 0; channel < 3; channel++)
            CHECK(t, got.background.rgb[channel] == want.background.rgb[channel]);
        cJSON_free(text);
        cJSON_Delete(json);
    }
}
