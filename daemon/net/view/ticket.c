#include "net/view/ticket.h"

#include <endian.h>
#include <sodium.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "jobs/text_file.h"

enum { DAY_SECONDS = 86400, ALPHABET = sodium_base64_VARIANT_URLSAFE_NO_PADDING };

struct ticket {
    uint32_t uid, last_day; /* Little-endian; days since 1970. */
    unsigned char signature[16];
};

static uint32_t today(void) { return (uint32_t)(time(NULL) / DAY_SECONDS); }

/* The daemon's own user has no second token. */
static void sign(const struct service *service, struct ticket *ticket, const char *users_token)
{
    crypto_generichash_state state;
    crypto_generichash_init(&state, service->token->hash, sizeof service->token->hash,
                            sizeof ticket->signature);
    crypto_generichash_update(&state, (const unsigned char *)ticket,
                              offsetof(struct ticket, signature));
    crypto_generichash_update(&state, (const unsigned char *)users_token,
                              strcspn(users_token, "\r\n"));
    crypto_generichash_final(&state, ticket->signature, sizeof ticket->signature);
}

bool ticket_issue(const struct service *service, uid_t uid, char text[TICKET_TEXT_BYTES],
                  struct error *err)
{
    struct ticket ticket = {.uid = htole32(uid), .last_day = htole32(today() + TICKET_DAYS)};
    char token[TOKEN_TEXT_BYTES] = "";
    if (uid != geteuid() && !token_of_user(service->store, uid, false, token, err))
        return false;
    sign(service, &ticket, token);
    sodium_bin2base64(text, TICKET_TEXT_BYTES, (const unsigned char *)&ticket, sizeof ticket,
                      ALPHABET);
    return true;
}

bool ticket_identify(const struct service *service, const char *text, uid_t *uid)
{
    struct ticket offered, right;
    struct error ignored;
    char path[PATH_MAX], token[TOKEN_TEXT_BYTES] = "";
    size_t bytes;
    if (sodium_base642bin((unsigned char *)&offered, sizeof offered, text, strlen(text), NULL,
                          &bytes, NULL, ALPHABET) != 0 ||
        bytes != sizeof offered || le32toh(offered.last_day) < today())
        return false;
    *uid = le32toh(offered.uid);
    if (*uid != geteuid() && !(store_user_path(service->store, *uid, "token", path, &ignored) &&
                               text_file_read(path, token, sizeof token, &ignored)))
        return false;
    right = offered;
    sign(service, &right, token);
    return sodium_memcmp(right.signature, offered.signature, sizeof right.signature) == 0;
}
