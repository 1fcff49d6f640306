#include "client/ctl/session.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/paths.h"
#include "client/ctl/interrupt.h"
#include "client/ctl/print.h"
#include "client/ctl/ssh.h"

enum { TOKEN_BYTES = 1024, RESTART_SECONDS = 120, RETRY_MICROSECONDS = 50000 };

/* Editors add byte-order marks and line ends, and neither belongs to the token. */
static bool trim_token(char token[TOKEN_BYTES], const char *text)
{
    static const char mark[] = "\xef\xbb\xbf", blanks[] = " \t\r\n";
    if (strncmp(text, mark, strlen(mark)) == 0)
        text += strlen(mark);
    text += strspn(text, blanks);
    snprintf(token, TOKEN_BYTES, "%.*s", (int)strcspn(text, blanks), text);
    return token[0] != '\0';
}

static bool read_token(char token[TOKEN_BYTES], const char *path, struct error *err)
{
    char text[TOKEN_BYTES] = "";
    FILE *file = fopen(path, "re");
    size_t length = file ? fread(text, 1, sizeof text - 1, file) : 0;
    int cause = !file || ferror(file) ? errno : 0;
    if (file)
        fclose(file);
    if (cause)
        return error_set(err, ERR_DENIED, "cannot read the token in %s: %s", path, strerror(cause));
    if (strlen(text) != length)
        return error_set(err, ERR_DENIED, "the token file %s is not UTF-8 text", path);
    return trim_token(token, text) || error_set(err, ERR_DENIED, "%s holds no token", path);
}

/* This user's own token is never sent to another machine unasked. */
static bool find_token(struct session *s, char token[TOKEN_BYTES])
{
    const char *file = s->args->given[FLAG_TOKEN_FILE], *variable = getenv("GTRAIN_TOKEN");
    struct daemon_paths paths;
    if (file)
        return read_token(token, file, &s->err);
    if (variable && trim_token(token, variable))
        return true;
    if (gtrain_is_loopback(s->client) && daemon_paths_resolve(&paths, NULL, NULL, &s->err) &&
        read_token(token, paths.token, &s->err))
        return true;
    return error_set(
        &s->err, ERR_DENIED,
        "%s needs a token: set GTRAIN_TOKEN or give --token-file; 'gtrainctl token' on "
        "that machine prints yours",
        s->args->given[FLAG_HOST]);
}

static bool greet(struct session *s, const char *where)
{
    char token[TOKEN_BYTES];
    bool needs_token = s->args->given[FLAG_HOST] && !s->ssh_pid;
    s->reached = true;
    if (needs_token && !find_token(s, token))
        return false;
    if (gtrain_hello(s->client, needs_token ? token : NULL, &s->err))
        return true;
    s->reached = gtrain_is_connected(s->client);
    return error_prefix(&s->err, "%s", where);
}

static bool connect_default(struct session *s, char path[PATH_MAX])
{
    return gtrain_default_socket(path, &s->err) && gtrain_open_unix(path, &s->client, &s->err);
}

static bool connect_ssh(struct session *s, const char *host)
{
    if (!ssh_connect(host, &s->ssh_pid, &s->client, &s->err))
        return false;
    if (greet(s, host))
        return true;
    if (!s->reached)
        error_format(&s->err, ERR_IO,
                     "no daemon was reached through %s, which needs gtrainctl on its PATH", host);
    return false;
}

bool session_open(struct session *s, const struct arguments *args)
{
    *s = (struct session){.args = args};
    const char *host = args->given[FLAG_HOST], *socket = args->given[FLAG_SOCKET];
    char path[PATH_MAX] = "";
    if (host && is_ssh_address(host))
        return connect_ssh(s, host);
    if (host)
        return gtrain_open_tcp(host, &s->client, &s->err) && greet(s, host);
    if (socket)
        return gtrain_open_unix(socket, &s->client, &s->err) && greet(s, socket);
    if (connect_default(s, path))
        return greet(s, path);
    if (s->err.code != ERR_NOT_FOUND)
        return false;
    return error_set(&s->err, ERR_NOT_FOUND,
                     "no daemon is listening at %s; start gtraind, or use 'gtrainctl train', "
                     "which needs none",
                     path);
}

static bool check_no_daemon_flags(struct session *s, const char *socket)
{
    for (int id = 0; id < FLAG_COUNT; id++) {
        if (flags[id].group == GROUP_PRIVATE && s->args->given[id])
            return error_set(&s->err, ERR_USAGE,
                             "--%s cannot change the daemon that is running at %s; add --private "
                             "to start another",
                             flags[id].name, socket);
    }
    return true;
}

/* Under Slurm a running daemon is outside the allocation, and would not use its devices. */
bool session_wants_private(const struct arguments *args)
{
    const char *slurm_job = getenv("SLURM_JOB_ID");
    return args->given[FLAG_PRIVATE] || (slurm_job && slurm_job[0]);
}

bool session_open_or_start(struct session *s, const struct arguments *args, const char *folder)
{
    if (args->given[FLAG_HOST] || args->given[FLAG_SOCKET])
        return session_open(s, args);
    *s = (struct session){.args = args};
    char path[PATH_MAX];
    if (!session_wants_private(args) && connect_default(s, path))
        return check_no_daemon_flags(s, path) && greet(s, path);
    s->private_folder = folder;
    return private_daemon_start(&s->daemon, args, folder, &s->client, &s->err) &&
           greet(s, "the private daemon");
}

static void disconnect(struct session *s)
{
    gtrain_close(s->client);
    s->client = NULL;
    private_daemon_stop(&s->daemon);
    ssh_close(&s->ssh_pid);
}

bool session_reconnect(struct session *s)
{
    disconnect(s);
    if (s->private_folder)
        return private_daemon_start(&s->daemon, s->args, s->private_folder, &s->client, &s->err) &&
               greet(s, "the private daemon") && interrupt_hold(s->client, &s->err);
    for (double end = clock_seconds() + RESTART_SECONDS; !session_open(s, s->args);) {
        disconnect(s);
        s->reached = true;
        if (interrupt_is_pending())
            return error_set(&s->err, ERR_CANCELLED, "interrupted");
        if (clock_seconds() > end)
            return false;
        usleep(RETRY_MICROSECONDS * (s->args->given[FLAG_HOST] ? 20 : 1));
    }
    return interrupt_hold(s->client, &s->err);
}

enum exit_code report_failure(const struct error *err)
{
    print_line(stderr, "gtrainctl: %s", err->text);
    return err->code == ERR_USAGE ? EXIT_USAGE : EXIT_FAILED;
}

enum exit_code session_close(struct session *s, bool ok)
{
    disconnect(s);
    if (ok)
        return EXIT_DONE;
    enum exit_code code = report_failure(&s->err);
    return code == EXIT_FAILED && !s->reached ? EXIT_NO_DAEMON : code;
}
