/* Keeps other sites' pages out. One that calls us by our own name gives itself away by its Origin;
 * one whose own name has been pointed at us, by its Host. */
#include <arpa/inet.h>
#include <string.h>
#include <strings.h>

#include "base/sockets.h"
#include "net/address.h"
#include "net/view/request.h"

static bool is_listed(const char *names, const char *host)
{
    static const char gaps[] = ", ";
    for (size_t length; (length = strcspn(names += strspn(names, gaps), gaps)); names += length)
        if (length == strlen(host) && strncasecmp(names, host, length) == 0)
            return true;
    return false;
}

/* A socket on :: has IPv4 addresses in this form. */
static struct in6_addr as_v6(const union address *address)
{
    struct in6_addr mapped = {.s6_addr = {[10] = 0xff, [11] = 0xff}};
    memcpy(mapped.s6_addr + 12, &address->v4.sin_addr, sizeof address->v4.sin_addr);
    return address->any.sa_family == AF_INET6 ? address->v6.sin6_addr : mapped;
}

/* A loopback address, which a tunnel brings, or the one that the peer has reached. */
static bool is_own_address(const char *host, int fd)
{
    union address named = {0}, local = {0};
    socklen_t bytes = sizeof local;
    if (uv_ip4_addr(host, 0, &named.v4) != 0 && uv_ip6_addr(host, 0, &named.v6) != 0)
        return false;
    if (address_is_loopback(&named.any))
        return true;
    if (getsockname(fd, &local.any, &bytes) != 0)
        return false;
    const struct in6_addr a = as_v6(&named), b = as_v6(&local);
    return IN6_ARE_ADDR_EQUAL(&a, &b);
}

/* A proxy in front of us may speak HTTPS. */
static bool is_same_site(const char *origin, const char *host)
{
    static const char *const schemes[] = {"http://", "https://"};
    for (size_t i = 0; i < COUNT_OF(schemes); i++)
        if (strncasecmp(origin, schemes[i], strlen(schemes[i])) == 0)
            return strcasecmp(origin + strlen(schemes[i]), host) == 0;
    return false;
}

bool request_check_origin(const struct request *request, int fd, struct error *err)
{
    const char *host = request_header(request, "Host"), *origin = request_header(request, "Origin");
    struct host_port named;
    if (!host || !host_port_parse(&named, host, DEFAULT_HTTP_PORT, err) ||
        !(is_listed(request->http->names, named.host) || is_own_address(named.host, fd)))
        return error_set(err, ERR_DENIED,
                         "The daemon does not go by the name in this request's Host; gtraind "
                         "--http-names adds names.");
    return !origin || is_same_site(origin, host) ||
           error_set(err, ERR_DENIED, "The daemon takes no requests from another site's pages.");
}
