/* The listener as an object, and its limits at sizes that a test can reach. */
#include "net/listener.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "net/address.h"
#include "tests/jobs/queue_rig.h"

enum { DEADLINE_SECONDS = 30 };

struct site {
    uv_loop_t loop;
    struct queue_rig rig;
    struct token token;
    struct service service;
    struct host_port tcp;
    char path[PATH_MAX];
    struct listener_settings settings;
    struct listener *listener;
    struct error err;
};

static void site_open(struct test *t, struct site *site)
{
    *site = (struct site){.tcp = {.host = "127.0.0.1"}};
    uv_loop_init(&site->loop);
    queue_rig_open(t, &site->rig, "cpu:0");
    snprintf(site->path, sizeof site->path, "%s/s", test_folder(t));
    site->service = (struct service){.loop = &site->loop,
                                     .queue = site->rig.queue,
                                     .store = &site->rig.store,
                                     .token = &site->token};
    site->settings = (struct listener_settings){
        .socket_path = site->path,
        .tcp = &site->tcp,
        .socket_mode = 0600,
        .service = &site->service,
        .limits = LISTENER_DEFAULT_LIMITS,
    };
}

static bool site_listen(struct site *site)
{
    return listener_open(&site->settings, &site->listener, &site->err);
}

/* Every test ends by showing that no handle is left. */
static void site_close(struct test *t, struct site *site)
{
    if (site->listener)
        listener_close(site->listener);
    uv_run(&site->loop, UV_RUN_NOWAIT);
    CHECK(t, uv_loop_close(&site->loop) == 0);
    queue_rig_close(&site->rig);
}

/* Port 0 occupies one that the kernel picks; any other is connected to. */
static int loopback_socket(int *port)
{
    union address address;
    socklen_t bytes = sizeof address.v4;
    uv_ip4_addr("127.0.0.1", *port, &address.v4);
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    bool ok = *port ? connect(fd, &address.any, bytes) == 0
                    : bind(fd, &address.any, bytes) == 0 && listen(fd, 1) == 0 &&
                          getsockname(fd, &address.any, &bytes) == 0;
    *port = ntohs(address.v4.sin_port);
    return ok ? fd : -1;
}

static int dial_tcp(const struct site *site)
{
    int port = listener_port(site->listener);
    return loopback_socket(&port);
}

static int dial_unix(const struct site *site)
{
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    return unix_socket_connect(fd, site->path) == 0 ? fd : -1;
}

/* Serves until the listener ends the connection, then closes it here too. */
static bool ends_with(struct site *site, int fd, const char *words)
{
    char heard[1024];
    size_t used = 0;
    ssize_t bytes = -1;
    for (double end = clock_seconds() + DEADLINE_SECONDS; bytes != 0 && clock_seconds() < end;) {
        uv_run(&site->loop, UV_RUN_NOWAIT);
        bytes = recv(fd, heard + used, sizeof heard - used, MSG_DONTWAIT);
        used += (size_t)MAX(bytes, 0);
    }
    close(fd);
    return bytes == 0 && memmem(heard, used, words, strlen(words));
}

TEST(a_busy_port_is_named_and_the_socket_file_is_taken_back)
{
    struct site site;
    site_open(t, &site);
    int occupant = loopback_socket(&site.tcp.port);
    char name[32];
    snprintf(name, sizeof name, "127.0.0.1:%d", site.tcp.port);
    CHECK(t, !site_listen(&site));
    CHECK(t, strstr(site.err.text, name) && strstr(site.err.text, "already in use"));
    CHECK(t, access(site.path, F_OK) != 0);

    site.settings.any_port_if_busy = true;
    CHECK(t, site_listen(&site) && listener_port(site.listener) != site.tcp.port);
    close(occupant);
    site_close(t, &site);
}

TEST(closing_frees_the_port_and_the_path_at_once_despite_open_connections)
{
    struct site site;
    site_open(t, &site);
    REQUIRE(t, site_listen(&site));
    struct stat info;
    CHECK(t, stat(site.path, &info) == 0 && (info.st_mode & 0777) == 0600);
    int by_tcp = dial_tcp(&site), by_unix = dial_unix(&site);
    uv_run(&site.loop, UV_RUN_ONCE);
    site.tcp.port = listener_port(site.listener);
    listener_close(site.listener);
    site.listener = NULL;
    CHECK(t, access(site.path, F_OK) != 0);
    CHECK_THAT(t, site_listen(&site), "%s", site.err.text);
    CHECK(t, ends_with(&site, by_tcp, "") && ends_with(&site, by_unix, ""));
    site_close(t, &site);
}

TEST(another_programs_socket_is_taken_only_once_it_is_dead)
{
    struct site site;
    site_open(t, &site);
    int other = socket(AF_UNIX, SOCK_STREAM, 0);
    REQUIRE(t, unix_socket_bind(other, site.path) == 0 && listen(other, 1) == 0);
    CHECK(t, !site_listen(&site) && strstr(site.err.text, "already in use"));
    CHECK(t, access(site.path, F_OK) == 0);
    close(other);
    CHECK_THAT(t, site_listen(&site), "%s", site.err.text);
    site_close(t, &site);
}

TEST(a_file_at_the_path_is_never_removed)
{
    struct site site;
    site_open(t, &site);
    REQUIRE(t, site_listen(&site));
    unlink(site.path);
    fclose(fopen(site.path, "w"));
    listener_close(site.listener);
    site.listener = NULL;
    CHECK(t, !site_listen(&site) && strstr(site.err.text, "not a socket"));
    CHECK(t, access(site.path, F_OK) == 0);
    site_close(t, &site);
}

TEST(a_deep_folder_works_and_a_long_name_is_refused)
{
    struct site site;
    site_open(t, &site);
    snprintf(site.path, sizeof site.path, "%s/%0200d", test_folder(t), 0);
    CHECK(t, !site_listen(&site) && strstr(site.err.text, "name is too long"));
    REQUIRE(t, mkdir(site.path, 0700) == 0);
    snprintf(site.path, sizeof site.path, "%s/%0200d/%080d", test_folder(t), 0, 0);
    REQUIRE_THAT(t, site_listen(&site), "%s", site.err.text);
    int fd = dial_unix(&site);
    CHECK(t, write(fd, "\0\0\0\0", 4) == 4 && ends_with(&site, fd, "the frame is empty"));
    site_close(t, &site);
    CHECK(t, access(site.path, F_OK) != 0);
}

TEST(half_a_frame_and_a_missing_login_run_out_of_time)
{
    struct site site;
    site_open(t, &site);
    site.settings.limits.patience_ms = 50;
    REQUIRE(t, site_listen(&site));
    int idle = dial_unix(&site), halting = dial_unix(&site);
    CHECK(t, write(halting, "\x09\0\0\0{", 5) == 5);
    CHECK(t, ends_with(&site, halting, "time ran out after 1 of its 9 bytes"));
    CHECK(t, ends_with(&site, dial_tcp(&site), "time ran out before a hello"));
    char byte;
    CHECK(t, recv(idle, &byte, 1, MSG_DONTWAIT) < 0 && errno == EAGAIN);
    close(idle);
    site_close(t, &site);
}

TEST(connections_past_a_limit_are_told_so)
{
    struct site site;
    site_open(t, &site);
    site.settings.limits.connections = site.settings.limits.strangers = 1;
    REQUIRE(t, site_listen(&site));
    int member = dial_unix(&site);
    CHECK(t, ends_with(&site, dial_unix(&site), "its limit of 1 connections"));
    int older = dial_tcp(&site), newer = dial_tcp(&site);
    CHECK(t, ends_with(&site, older, "have yet to log in"));
    close(newer);
    close(member);
    site_close(t, &site);
}
