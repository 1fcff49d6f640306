#include "net/view/ticket.h"

#include <endian.h>
#include <sodium.h>
#include <string.h>
#include <time.h>

#include "base/folders.h"
#include "jobs/text_file.h"

enum { DAY_SECONDS = 86400, SALT_BYTES = 16, ALPHABET = sodium_base64_VARIANT_URLSAFE_NO_PADDING };

struct ticket {
    uint32_t uid, last_day; /* Little-endian; days since 1970. */
    unsigned char signature[16];
};

static uint32_t today(void) { return (uint32_t)(time(NULL) / DAY_SECONDS); }

/* A user's file of this name changes with each renewal. It is missing before the first, so that a
 * link takes no write. */
#define RENEWAL_FILE "link_salt"

static bool sign(const struct service *service, struct ticket *ticket, struct error *err)
{
    char path[PATH_MAX], salt[2 * SALT_BYTES + 8] = "";
    if (!store_user_path(service->store, le32toh(ticket->uid), RENEWAL_FILE, path, err) ||
        (!text_file_read(path, salt, sizeof salt, err) && err->code != ERR_NOT_FOUND))
        return false;
    crypto_generichash_state state;
    crypto_generichash_init(&state, service->token->hash, sizeof service->token->hash,
                            sizeof ticket->signature);
    crypto_generichash_update(&state, (const unsigned char *)ticket,
                              offsetof(struct ticket, signature));
    crypto_generichash_update(&state, (const unsigned char *)salt, strlen(salt));
    crypto_generichash_final(&state, ticket->signature, sizeof ticket->signature);
    return true;
}

bool tickets_revoke(const struct service *service, uid_t uid, struct error *err)
{
    unsigned char salt[SALT_BYTES];
    char path[PATH_MAX], text[2 * SALT_BYTES + 1];
    randombytes_buf(salt, sizeof salt);
    return store_user_path(service->store, uid, RENEWAL_FILE, path, err) &&
           folder_make_parent(path, 0700, err) &&
           text_file_write(path, sodium_bin2hex(text, sizeof text, salt, sizeof salt), err) &&
           file_sync(path, err);
}

bool ticket_issue(const struct service *service, uid_t uid, char text[TICKET_TEXT_BYTES],
                  struct error *err)
{
    struct ticket ticket = {.uid = htole32(uid), .last_day = htole32(today() + TICKET_DAYS)};
    if (!sign(service, &ticket, err))
        return false;
    sodium_bin2base64(text, TICKET_TEXT_BYTES, (const unsigned char *)&ticket, sizeof ticket,
                      ALPHABET);
    return true;
}

bool ticket_identify(const struct service *service, const char *text, uid_t *uid)
{
    struct ticket offered, right;
    struct error ignored;
    size_t bytes;
    if (sodium_base642bin((unsigned char *)&offered, sizeof offered, text, strlen(text), NULL,
                          &bytes, NULL, ALPHABET) != 0 ||
        bytes != sizeof offered || le32toh(offered.last_day) < today())
        return false;
    *uid = le32toh(offered.uid);
    right = offered;
    return sign(service, &right, &ignored) &&
           sodium_memcmp(right.signature, offered.signature, sizeof right.signature) == 0;
}
