/* An IPv4 or IPv6 socket address. */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <uv.h>

enum { ADDRESS_TEXT_BYTES = 64 };

union address {
    struct sockaddr_storage storage;
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* In network byte order. */
static inline in_port_t *address_port(union address *address)
{
    return address->any.sa_family == AF_INET6 ? &address->v6.sin6_port : &address->v4.sin_port;
}

/* Writes 127.0.0.1:6009 or [::1]:6009, and returns `text`. */
static inline const char *address_text(union address *address, char text[ADDRESS_TEXT_BYTES])
{
    char host[INET6_ADDRSTRLEN] = "?";
    bool is_v6 = address->any.sa_family == AF_INET6;
    uv_ip_name(&address->any, host, sizeof host);
    snprintf(text, ADDRESS_TEXT_BYTES, is_v6 ? "[%s]:%d" : "%s:%d", host,
             ntohs(*address_port(address)));
    return text;
}
