#include <string.h>

#include "tests/support/harness.h"

TEST(prefixes_add_context_and_keep_the_code)
{
    struct error err;
    CHECK(t, !error_set(&err, ERR_INPUT, "line %d is 100%% empty", 3));
    CHECK(t, !error_prefix(&err, "%s", "images.txt"));
    CHECK(t, !error_prefix(&err, "scene"));
    CHECK(t, err.code == ERR_INPUT);
    CHECK(t, strcmp(err.text, "scene: images.txt: line 3 is 100% empty") == 0);
}

TEST(an_error_may_quote_its_own_text)
{
    struct error err = {ERR_IO, "disk full"};
    error_format(&err, ERR_DEVICE, "gave up (%s)", err.text);
    CHECK(t, strcmp(err.text, "gave up (disk full)") == 0);
}

TEST(a_long_path_loses_its_middle_but_no_half_character_and_not_the_cause)
{
    static const char euro[] = "\xe2\x82\xac", cause[] = ": no such file";
    char path[4096] = "";
    for (size_t length = 0; length + sizeof euro < sizeof path; length += 3) {
        memcpy(path + length, euro, sizeof euro);
        for (int shift = 0; shift < 3; shift++) {
            struct error err = {ERR_IO, "no such file"};
            error_format_prefix(&err, "open %.*s%s%.*s", shift, "//", path, shift, "//");
            size_t kept = strlen(err.text);
            CHECK(t, strncmp(err.text, "open ", 5) == 0);
            CHECK(t, strcmp(err.text + kept - strlen(cause), cause) == 0);
            for (const char *at = err.text; *at; at += *at & 0x80 ? 3 : 1)
                REQUIRE(t, !(*at & 0x80) || strncmp(at, euro, 3) == 0);
        }
    }
}
