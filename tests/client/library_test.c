/* The peer is the other end of a socket pair, with its replies written in advance. */
#include <glob.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/paths.h"
#include "base/sockets.h"
#include "client/lib/client.h"
#include "client/lib/fields.h"
#include "tests/support/harness.h"

struct script {
    struct gtrain_client client;
    int peer;
    int replies;
    struct error err;
};

static void script_open(struct script *s)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0)
        abort();
    *s = (struct script){.client.stream = {.fd = ends[0], .interrupt_fd = -1, .timeout_ms = 10000},
                         .peer = ends[1]};
}

static void script_close(struct script *s)
{
    gtrain_stream_close(&s->client.stream);
    close(s->peer);
}

static void say_raw(struct script *s, const char *text) { dprintf(s->peer, "%s", text); }

static void say_frame(struct script *s, const char *members)
{
    char json[256]; /* So that the length is one byte. */
    int length = snprintf(json, sizeof json, "{\"jsonrpc\":\"2.0\",%s}", members);
    dprintf(s->peer, "%c%c%c%c%s", length, 0, 0, 0, json);
}

static void say_result(struct script *s, const char *result)
{
    char members[200];
    snprintf(members, sizeof members, "\"id\":%d,\"result\":%s", ++s->replies, result);
    say_frame(s, members);
}

/* "name=content " for each file, hidden ones too. */
static const char *describe_folder(const char *folder, char text[PATH_MAX])
{
    glob_t found = {0};
    snprintf(text, PATH_MAX, "%s/{*,.[!.]*}", folder);
    glob(text, GLOB_BRACE, NULL, &found);
    size_t used = 0;
    text[0] = '\0';
    for (size_t i = 0; i < found.gl_pathc; i++) {
        char content[64] = "";
        FILE *file = fopen(found.gl_pathv[i], "r");
        content[fread(content, 1, sizeof content - 1, file)] = '\0';
        fclose(file);
        used += (size_t)snprintf(text + used, PATH_MAX - used, "%s=%s ",
                                 strrchr(found.gl_pathv[i], '/') + 1, content);
    }
    globfree(&found);
    return text;
}

static bool fetch_into(struct script *s, const char *folder)
{
    cJSON *files = NULL;
    shutdown(s->peer, SHUT_WR);
    bool ok = gtrain_fetch(&s->client, 1, folder, &files, &s->err);
    cJSON_Delete(files);
    script_close(s);
    return ok;
}

TEST(fetch_joins_chunks_and_a_later_broken_fetch_changes_nothing)
{
    const char *folder = test_folder(t);
    char text[PATH_MAX];
    struct script s;
    script_open(&s);
    say_result(&s, "{\"files\":[{\"name\":\"a\",\"bytes\":5},{\"name\":\"b\",\"bytes\":0}]}");
    say_result(&s, "{\"bytes\":3,\"total_bytes\":5}");
    say_raw(&s, "fir");
    say_result(&s, "{\"bytes\":2,\"total_bytes\":5}");
    say_raw(&s, "st");
    CHECK_THAT(t, fetch_into(&s, folder), "%s", s.err.text);
    CHECK_THAT(t, strcmp(describe_folder(folder, text), "a=first b= ") == 0, "%s", text);

    script_open(&s);
    say_result(&s, "{\"files\":[{\"name\":\"a\",\"bytes\":3},{\"name\":\"b\",\"bytes\":9}]}");
    say_result(&s, "{\"bytes\":3,\"total_bytes\":3}");
    say_raw(&s, "new");
    say_result(&s, "{\"bytes\":9,\"total_bytes\":9}");
    say_raw(&s, "half");
    CHECK(t, !fetch_into(&s, folder) && strstr(s.err.text, "closed the connection"));
    CHECK_THAT(t, strcmp(describe_folder(folder, text), "a=first b= ") == 0, "%s", text);
}

TEST(fetch_refuses_names_that_leave_the_folder)
{
    const char *folder = test_folder(t);
    char inner[PATH_MAX], outside[100], text[PATH_MAX];
    snprintf(outside, sizeof outside, "%s/absolute", folder);
    const char *const names[] = {"../up", outside, "a/../../b", "a/.ssh/b",
                                 "a//b",  "..",    ".gtrain",   ""};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct script s;
        script_open(&s);
        REQUIRE(t,
                path_format(inner, &s.err, "%s/out", folder) && folder_make(inner, 0700, &s.err));
        char listing[170];
        snprintf(listing, sizeof listing, "{\"files\":[{\"name\":\"%s\",\"bytes\":0}]}", names[i]);
        say_result(&s, listing);
        CHECK(t, !fetch_into(&s, inner) && strstr(s.err.text, "not a plain file name"));
        CHECK(t, rmdir(inner) == 0 && !describe_folder(folder, text)[0]);
    }
}

TEST(fetch_stops_when_a_chunk_makes_no_progress)
{
    struct script s;
    script_open(&s);
    say_result(&s, "{\"files\":[{\"name\":\"a\",\"bytes\":5}]}");
    say_result(&s, "{\"bytes\":0,\"total_bytes\":5}");
    CHECK(t, !fetch_into(&s, test_folder(t)) && strstr(s.err.text, "changed size"));
}

static void on_log(void *context, const cJSON *line)
{
    strncat(context, gtrain_text(line, "text"), 8);
}

TEST(wait_passes_on_notifications_and_skips_unknown_ones)
{
    char heard[64] = "";
    const struct gtrain_watcher watcher = {.on_log = on_log, .context = heard};
    struct script s;
    script_open(&s);
    say_frame(&s, "\"method\":\"log\",\"params\":{\"text\":\"one \"}");
    say_frame(&s, "\"method\":\"newer\",\"params\":{\"text\":\"no\"}");
    say_frame(&s, "\"method\":\"log\",\"params\":{\"text\":\"two\"}");
    say_result(&s, "{\"state\":\"done\"}");
    cJSON *job = NULL;
    CHECK(t, gtrain_wait(&s.client, 1, &watcher, &job, &s.err) && gtrain_job_is(job, JOB_DONE));
    CHECK(t, strcmp(heard, "one two") == 0);
    cJSON_Delete(job);
    script_close(&s);
}

TEST(a_refusal_keeps_the_connection_and_another_protocol_ends_it)
{
    struct script s;
    script_open(&s);
    say_frame(&s, "\"id\":1,\"error\":{\"code\":-32000,\"message\":\"no job 7\","
                  "\"data\":{\"code\":\"not_found\"}}");
    say_raw(&s, "HTTP/1.1 400 Bad Request\r\n");
    CHECK(t, !gtrain_call_on_job(&s.client, "status", 7, NULL, &s.err));
    CHECK(t, s.err.code == ERR_NOT_FOUND && strcmp(s.err.text, "no job 7") == 0);
    CHECK(t, gtrain_is_connected(&s.client));
    CHECK(t, !gtrain_hello(&s.client, NULL, &s.err) && strstr(s.err.text, "gtrain's protocol"));
    CHECK(t, !gtrain_is_connected(&s.client));
    script_close(&s);
}

TEST(hello_refuses_another_version_of_the_protocol)
{
    struct script s;
    script_open(&s);
    say_result(&s, "{\"protocol\":2,\"version\":\"9.0\"}");
    CHECK(t, !gtrain_hello(&s.client, NULL, &s.err) && strstr(s.err.text, "9.0 speaks protocol 2"));
    script_close(&s);
}

TEST(only_loopback_addresses_count_as_loopback)
{
    static const char *const addresses[] = {"127.0.0.1",        "127.9.9.9",   "::1",
                                            "::ffff:127.0.0.1", "192.0.2.127", "2001:db8::1",
                                            "::ffff:192.0.2.1"};
    const struct addrinfo hints = {.ai_flags = AI_NUMERICHOST};
    for (size_t i = 0; i < COUNT_OF(addresses); i++) {
        struct addrinfo *parsed;
        REQUIRE(t, getaddrinfo(addresses[i], NULL, &hints, &parsed) == 0);
        CHECK_THAT(t, address_is_loopback(parsed->ai_addr) == (i < 4), "%s", addresses[i]);
        freeaddrinfo(parsed);
    }
}
