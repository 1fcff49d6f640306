#include "client/ctl/ssh.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/paths.h"
#include "client/ctl/child.h"

#define SCHEME "ssh://"

bool is_ssh_address(const char *text) { return strncmp(text, SCHEME, strlen(SCHEME)) == 0; }

bool ssh_address_parse(struct ssh_address *address, const char *text, struct error *err)
{
    const char *host = text + strlen(SCHEME);
    size_t length = strcspn(host, "/");
    int whole = (int)(strlen(SCHEME) + length);
    /* The socket's path passes through the other machine's shell, between single quotes. */
    if (length == 0 || host[0] == '-' || whole >= (int)sizeof address->destination ||
        strpbrk(host + length, "'\\"))
        return error_set(err, ERR_USAGE, "'%s' is not ssh://[USER@]HOST[:PORT][/SOCKET]", text);
    snprintf(address->destination, sizeof address->destination, "%.*s", whole, text);
    address->socket = strcmp(host + length, "/") == 0 ? "" : host + length;
    return true;
}

bool ssh_connect(const char *text, pid_t *pid, struct gtrain_client **client, struct error *err)
{
    struct ssh_address address;
    char command[PATH_MAX];
    int ends[2];
    if (!ssh_address_parse(&address, text, err) ||
        !path_format(command, err,
                     address.socket[0] ? "gtrainctl relay --socket '%s'" : "gtrainctl relay%s",
                     address.socket))
        return false;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return error_set(err, ERR_IO, "cannot make a socket pair: %s", strerror(errno));
    const char *const argv[] = {"ssh", "-T", "--", address.destination, command, NULL};
    int cause = child_start_joined(pid, argv, ends[1]);
    close(ends[1]);
    if (!cause)
        return gtrain_open_socket(ends[0], client, err);
    close(ends[0]);
    *pid = 0;
    return error_set(err, ERR_IO, "cannot run ssh: %s", strerror(cause));
}

/* With its input closed it would end by itself, but only once the network answers. */
void ssh_close(pid_t *pid)
{
    if (*pid && kill(*pid, SIGTERM) == 0)
        waitpid(*pid, NULL, 0);
    *pid = 0;
}
