#include "net/token.h"

#include <sodium.h>
#include <string.h>
#include <sys/stat.h>

#include "jobs/text_file.h"

enum { SECRET_BYTES = 32, MIN_CHARACTERS = 16, FILE_BYTES = 1024 };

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

static bool read_or_create(const char *path, char text[FILE_BYTES], struct error *err)
{
    struct stat info;
    if (stat(path, &info) == 0 && info.st_size > 0) {
        if (info.st_mode & (S_IRWXG | S_IRWXO))
            return error_set(err, ERR_DENIED,
                             "other users have access to the token %s; give it mode 600, or "
                             "remove it to get a new one",
                             path);
        return text_file_read(path, text, FILE_BYTES, err);
    }
    unsigned char secret[SECRET_BYTES];
    randombytes_buf(secret, sizeof secret);
    sodium_bin2hex(text, FILE_BYTES, secret, sizeof secret);
    sodium_memzero(secret, sizeof secret);
    return text_file_write(path, text, err);
}

bool token_load(struct token *token, const char *path, struct error *err)
{
    if (sodium_init() < 0)
        return error_set(err, ERR_IO, "cannot start libsodium");
    char text[FILE_BYTES];
    bool ok = read_or_create(path, text, err);
    if (ok && hash_text(token, text) < MIN_CHARACTERS)
        ok = error_set(err, ERR_INPUT,
                       "the token in %s has under %d characters; remove it to get a new one", path,
                       MIN_CHARACTERS);
    sodium_memzero(text, sizeof text);
    return ok;
}

bool token_matches(const struct token *token, const char *offered)
{
    struct token other;
    hash_text(&other, offered);
    return sodium_memcmp(token->hash, other.hash, sizeof other.hash) == 0;
}
