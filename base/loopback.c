#include "base/loopback.h"

#include <errno.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>

enum { LOOPBACK_INTERFACE = 1 }; /* In every network namespace. */

bool loopback_listen(int *port, int *fd, struct error *err)
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)*port),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t bytes = sizeof address;
    *fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (*fd >= 0 && setsockopt(*fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
        bind(*fd, (struct sockaddr *)&address, bytes) == 0 && listen(*fd, SOMAXCONN) == 0 &&
        getsockname(*fd, (struct sockaddr *)&address, &bytes) == 0) {
        *port = ntohs(address.sin_port);
        return true;
    }
    error_format(err, ERR_IO, "cannot listen on 127.0.0.1:%d: %s", *port, strerror(errno));
    if (*fd >= 0)
        close(*fd);
    return false;
}

/* Returns the family, or 0. */
static uint8_t read_end(int fd, bool is_peer, uint16_t *port, uint32_t address[4])
{
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } end = {.v6 = {0}};
    socklen_t bytes = sizeof end;
    if ((is_peer ? getpeername(fd, &end.any, &bytes) : getsockname(fd, &end.any, &bytes)) != 0)
        return 0;
    if (end.any.sa_family == AF_INET6) {
        *port = end.v6.sin6_port;
        memcpy(address, &end.v6.sin6_addr, sizeof end.v6.sin6_addr);
    } else {
        *port = end.v4.sin_port;
        address[0] = end.v4.sin_addr.s_addr;
    }
    return (uint8_t)end.any.sa_family;
}

/* By sock_diag(7), which has answered by the time that `send` returns. */
static bool find_peer(int fd, uid_t *uid)
{
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } ask = {
        .header = {.nlmsg_len = sizeof ask,
                   .nlmsg_type = SOCK_DIAG_BY_FAMILY,
                   .nlmsg_flags = NLM_F_REQUEST},
        .body = {.sdiag_protocol = IPPROTO_TCP,
                 .id = {.idiag_if = LOOPBACK_INTERFACE,
                        .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}},
    };
    struct {
        struct nlmsghdr header;
        struct inet_diag_msg body;
    } answer = {0};
    struct inet_diag_sockid *id = &ask.body.id;
    ask.body.sdiag_family = read_end(fd, true, &id->idiag_sport, id->idiag_src);
    if (!ask.body.sdiag_family || !read_end(fd, false, &id->idiag_dport, id->idiag_dst))
        return false;
    int kernel = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_SOCK_DIAG);
    if (kernel < 0)
        return false;
    bool is_found = send(kernel, &ask, sizeof ask, 0) == sizeof ask &&
                    recv(kernel, &answer, sizeof answer, 0) == sizeof answer &&
                    answer.header.nlmsg_type == SOCK_DIAG_BY_FAMILY;
    close(kernel);
    *uid = answer.body.idiag_uid;
    return is_found;
}

bool loopback_check_peer(int fd, struct error *err)
{
    uid_t uid;
    return !find_peer(fd, &uid) || uid == geteuid() || uid == 0 ||
           error_set(err, ERR_DENIED, "it is user %u's, and this port is for user %u",
                     (unsigned)uid, (unsigned)geteuid());
}
