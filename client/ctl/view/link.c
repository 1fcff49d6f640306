#include "client/ctl/view/link.h"

#include <unistd.h>

#include "base/sockets.h"
#include "client/ctl/print.h"
#include "client/ctl/ssh.h"
#include "client/ctl/view/browser.h"
#include "client/lib/fields.h"

static const char SCHEME[] = "http://";

bool link_fetch(struct session *s, int64_t id, bool chooses, cJSON **view)
{
    cJSON *params = id ? gtrain_job_params(id) : cJSON_CreateObject();
    params = json_finish(params, cJSON_AddBoolToObject(params, "choose", chooses));
    return params ? gtrain_call(s->client, "view", params, view, &s->err)
                  : error_set(&s->err, ERR_MEMORY, "no memory for a request");
}

/* It is given to a browser, so it must be nothing but a web address. */
static const char *url_of(const cJSON *view)
{
    const char *url = gtrain_text(view, "url");
    return strncmp(url, SCHEME, strlen(SCHEME)) == 0 && !strpbrk(url, "\r\n") ? url : NULL;
}

/* Says so if the page listens on the loopback address of another machine. */
static bool explain_tunnel(const struct session *s, const char *url)
{
    const char *host = s->args->given[FLAG_HOST], *start = url + strlen(SCHEME);
    char address[sizeof(struct host_port)];
    struct host_port page, daemon;
    struct error ignored;
    snprintf(address, sizeof address, "%.*s", (int)strcspn(start, "/"), start);
    if (!host || gtrain_is_loopback(s->client) || !host_port_parse(&page, address, 80, &ignored) ||
        (strncmp(page.host, "127.", 4) != 0 && strcmp(page.host, "::1") != 0))
        return false;
    bool has_port = !is_ssh_address(host) && host_port_parse(&daemon, host, 0, &ignored);
    print_line(stderr,
               "The page listens only on its own machine. Reach it with: ssh -N -L %d:%s %s",
               page.port, address, has_port ? daemon.host : host);
    return true;
}

void link_mention(struct session *s, int64_t id)
{
    cJSON *view = NULL;
    if (link_fetch(s, id, false, &view) && url_of(view)) {
        print_line(stderr, "watch it at %s", url_of(view));
        explain_tunnel(s, url_of(view));
    }
    cJSON_Delete(view);
}

bool link_present(struct session *s, const cJSON *view)
{
    const char *const *given = s->args->given, *url = url_of(view);
    if (!url)
        return error_set(&s->err, ERR_NOT_FOUND,
                         "the daemon serves no page; start it with --http 127.0.0.1:7009, or use "
                         "view --sibr");
    if (given[FLAG_JSON])
        print_json(stdout, view);
    else
        print_line(stdout, "%s", url);
    fflush(stdout);
    if (!explain_tunnel(s, url) && !given[FLAG_JSON] && !given[FLAG_NO_OPEN] &&
        isatty(STDOUT_FILENO))
        browser_open(url); /* If that fails, the link is on the screen. */
    return true;
}
