#include <locale.h>
#include <stdlib.h>
#include <string.h>

#include "client/ctl/format.h"
#include "client/ctl/print.h"
#include "client/ctl/progress.h"
#include "tests/support/harness.h"

#define CHECK_TEXT(t, got, want) CHECK_THAT(t, strcmp(got, want) == 0, "'%s', not '%s'", got, want)

enum { PRINTED_BYTES = 4096 };

static void print_to_buffer(char printed[PRINTED_BYTES], const char *text, bool as_json)
{
    FILE *out = fmemopen(printed, PRINTED_BYTES, "w");
    cJSON *json = cJSON_CreateString(text);
    if (as_json)
        print_json(out, json);
    else
        print_line(out, "%s", text);
    cJSON_Delete(json);
    fclose(out);
}

TEST(unsafe_text_is_escaped_and_the_rest_is_kept)
{
    static const char *const cases[][3] = {
        {"Säule 東 🙂", "Säule 東 🙂\n", "\"Säule 東 🙂\"\n"},
        {"\033[2J\r\n\t", "\\x1b[2J\\x0d\\n\\t\n", "\"\\u001b[2J\\r\\n\\t\"\n"},
        {"\x7f\xc2\x9b", "\\x7f\\u009b\n", "\"\\u007f\\u009b\"\n"},
        {"\xe2\x80\xa8", "\\u2028\n", "\"\\u2028\"\n"},
        {"S\xe4ule", "S\\xe4ule\n", "\"S\\ufffdule\"\n"},
        {"\xc0\x9b", "\\xc0\\x9b\n", "\"\\ufffd\\ufffd\"\n"}, /* An overlong ESC. */
        {"\xed\xa0\x80", "\\xed\\xa0\\x80\n", "\"\\ufffd\\ufffd\\ufffd\"\n"},
        {"\xe6\x9d", "\\xe6\\x9d\n", "\"\\ufffd\\ufffd\"\n"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        for (int json = 0; json < 2; json++) {
            char printed[PRINTED_BYTES];
            print_to_buffer(printed, cases[i][0], json);
            CHECK_TEXT(t, printed, cases[i][1 + json]);
        }
    }
}

TEST(random_bytes_print_as_one_line_of_utf8_with_no_control_character)
{
    REQUIRE(t, setlocale(LC_CTYPE, "C.UTF-8"));
    for (int round = 0; round < 4000; round++) {
        char text[33] = "", printed[PRINTED_BYTES];
        wchar_t wide[PRINTED_BYTES];
        for (int i = 0; i < 32; i++)
            text[i] = (char)(1 + random_below(&t->random, 255));
        print_to_buffer(printed, text, round % 2);
        size_t length = mbstowcs(wide, printed, COUNT_OF(wide));
        REQUIRE(t, length != (size_t)-1 && wide[length - 1] == '\n');
        for (size_t i = 0; i + 1 < length; i++)
            REQUIRE(t, wide[i] >= 0x20 && (wide[i] < 0x7f || wide[i] >= 0xa0));
    }
}

TEST(numbers_round_into_the_next_unit)
{
    CHECK_TEXT(t, format_count(999).text, "999");
    CHECK_TEXT(t, format_count(48210).text, "48.2k");
    CHECK_TEXT(t, format_count(999999).text, "1.00M");
    CHECK_TEXT(t, format_bytes(512).text, "512 B");
    CHECK_TEXT(t, format_bytes(1048575).text, "1.0 MiB");
    CHECK_TEXT(t, format_duration(4.24).text, "4.2s");
    CHECK_TEXT(t, format_duration(59.7).text, "1m00s");
    CHECK_TEXT(t, format_duration(7620).text, "2h07m");
    CHECK_TEXT(t, format_duration(NAN).text, "-");
    CHECK_TEXT(t, format_rate(0.25).text, "0.25");
    CHECK_TEXT(t, format_rate(99.99).text, "100");
}

static cJSON *running_job(void)
{
    return cJSON_Parse(
        "{\"state\":\"running\",\"step\":500,\"steps\":2000,\"steps_per_second\":61.3,"
        "\"remaining_seconds\":24.4,\"metrics\":{\"loss\":0.03125,\"gaussians\":48210}}");
}

TEST(the_bar_shows_every_figure_at_80_columns_and_keeps_the_time_when_narrow)
{
    cJSON *job = running_job();
    char line[PROGRESS_LINE_BYTES];
    progress_compose_bar(job, 79, (struct progress_style){0}, line);
    CHECK_TEXT(t, line, "##------  500/2000  loss 0.0312  48.2k Gaussians  61.3 steps/s  24s left");
    progress_compose_bar(job, 37, (struct progress_style){0}, line);
    CHECK_TEXT(t, line, "####------------  500/2000  24s left");
    cJSON_Delete(job);
}

TEST(the_bar_never_outgrows_the_terminal)
{
    REQUIRE(t, setlocale(LC_CTYPE, "C.UTF-8"));
    cJSON *jobs[] = {running_job(), cJSON_Parse("{\"state\":\"queued\"}"),
                     cJSON_Parse("{\"step\":1e300,\"steps\":0,\"metrics\":{\"loss\":-1e300}}")};
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        for (int columns = -2; columns < 600; columns++) {
            char line[PROGRESS_LINE_BYTES];
            progress_compose_bar(jobs[i], columns, (struct progress_style){.unicode = true}, line);
            size_t width = mbstowcs(NULL, line, 0);
            CHECK_THAT(t, width <= (size_t)MAX(columns, 0), "%d columns: %s", columns, line);
            CHECK(t, columns < 1 || width > 0);
        }
        cJSON_Delete(jobs[i]);
    }
}

TEST(without_a_terminal_a_thousand_updates_make_few_lines)
{
    char printed[PRINTED_BYTES];
    FILE *out = fmemopen(printed, sizeof printed, "w");
    cJSON *job = running_job();
    struct progress progress;
    progress_open(&progress, out);
    for (int step = 1; step <= 2000; step += 2) {
        cJSON_SetNumberValue(cJSON_GetObjectItem(job, "step"), step);
        progress_update(&progress, job);
    }
    progress_close(&progress);
    fclose(out);
    cJSON_Delete(job);
    int lines = 0;
    for (const char *at = printed; *at; at++)
        lines += *at == '\n';
    CHECK(t, lines <= 11 && !strpbrk(printed, "\r\033"));
    CHECK(t,
          strstr(printed, "step 1/2000, loss 0.0312, 48.2k Gaussians, 61.3 steps/s, 24s left\n"));
}

TEST(without_a_terminal_a_slow_activity_prints_its_tenths)
{
    char printed[PRINTED_BYTES];
    FILE *out = fmemopen(printed, sizeof printed, "w");
    cJSON *job = cJSON_Parse("{\"activity\": \"matching\", \"activity_fraction\": 0}");
    struct progress progress;
    progress_open(&progress, out);
    for (int percent = 0; percent < 30; percent += 3) {
        cJSON_SetNumberValue(cJSON_GetObjectItem(job, "activity_fraction"), percent / 100.0);
        progress_update(&progress, job);
        progress.activity_at_seconds -= 100;
    }
    fclose(out);
    cJSON_Delete(job);
    CHECK_TEXT(t, printed, "matching\nmatching, 10%\nmatching, 20%\n");
}
