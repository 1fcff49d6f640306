#include "net/token.h"

#include <fcntl.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/folders.h"
#include "jobs/text_file.h"

enum { SECRET_BYTES = 32, MIN_CHARACTERS = 16 };

/* White space around a token is an editor's or a shell's, and no part of it. */
static size_t hash_text(struct token *token, const char *text)
{
    static const char spaces[] = " \t\r\n";
    text += strspn(text, spaces);
    size_t length = strlen(text);
    while (length > 0 && strchr(spaces, text[length - 1]))
        length--;
    crypto_generichash(token->hash, sizeof token->hash, (const unsigned char *)text, length, NULL,
                       0);
    return length;
}

static bool create(const char *path, const char *prefix, char text[TOKEN_TEXT_BYTES],
                   struct error *err)
{
    unsigned char secret[SECRET_BYTES];
    size_t used = (size_t)snprintf(text, TOKEN_TEXT_BYTES, "%s", prefix);
    randombytes_buf(secret, sizeof secret);
    sodium_bin2hex(text + used, TOKEN_TEXT_BYTES - used, secret, sizeof secret);
    sodium_memzero(secret, sizeof secret);
    return text_file_write(path, text, err);
}

static bool read_or_create(const char *path, const char *prefix, char text[TOKEN_TEXT_BYTES],
                           struct error *err)
{
    struct stat info;
    if (stat(path, &info) == 0 && info.st_size > 0) {
        if (info.st_mode & (S_IRWXG | S_IRWXO))
            return error_set(err, ERR_DENIED,
                             "other users have access to the token %s; give it mode 600, or "
                             "remove it to get a new one",
                             path);
        return text_file_read(path, text, TOKEN_TEXT_BYTES, err);
    }
    return create(path, prefix, text, err);
}

bool token_load(struct token *token, const char *path, struct error *err)
{
    if (sodium_init() < 0)
        return error_set(err, ERR_IO, "cannot start libsodium");
    char text[TOKEN_TEXT_BYTES];
    bool ok = read_or_create(path, "", text, err);
    if (ok && hash_text(token, text) < MIN_CHARACTERS)
        ok = error_set(err, ERR_INPUT,
                       "the token in %s has under %d characters; remove it to get a new one", path,
                       MIN_CHARACTERS);
    sodium_memzero(text, sizeof text);
    return ok;
}

static bool token_matches(const struct token *token, const char *offered)
{
    struct token other;
    hash_text(&other, offered);
    return sodium_memcmp(token->hash, other.hash, sizeof other.hash) == 0;
}

/* A user's token begins with "uUID-", which says where to look. */
bool token_identify(const struct token *own, const struct store *store, const char *offered,
                    uid_t *uid)
{
    *uid = geteuid();
    if (token_matches(own, offered))
        return true;
    const char *start = offered + strspn(offered, " \t\r\n");
    size_t digits = start[0] == 'u' ? strspn(start + 1, "0123456789") : 0;
    if (digits == 0 || digits > 10)
        return false;
    *uid = (uid_t)strtoul(start + 1, NULL, 10);
    char path[PATH_MAX], text[TOKEN_TEXT_BYTES];
    struct error ignored;
    struct token stored;
    return store_user_path(store, *uid, "token", path, &ignored) &&
           text_file_read(path, text, sizeof text, &ignored) &&
           hash_text(&stored, text) >= MIN_CHARACTERS && token_matches(&stored, offered);
}

bool token_of_user(const struct store *store, uid_t uid, bool renew, char text[TOKEN_TEXT_BYTES],
                   struct error *err)
{
    char folder[PATH_MAX], path[PATH_MAX], prefix[16];
    snprintf(prefix, sizeof prefix, "u%u-", (unsigned)uid);
    if (!store_user_path(store, uid, "", folder, err) || !folder_make(folder, 0700, err) ||
        !store_user_path(store, uid, "token", path, err))
        return false;
    /* Two who found no token would each make one, and the first would be void at once. */
    int turn = open(folder, O_RDONLY | O_CLOEXEC);
    if (turn >= 0)
        flock(turn, LOCK_EX);
    bool ok = (renew ? create : read_or_create)(path, prefix, text, err);
    if (turn >= 0)
        close(turn);
    if (!ok)
        return false;
    text[strcspn(text, "\r\n")] = '\0';
    return file_sync(path, err);
}
