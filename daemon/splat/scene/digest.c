#include "splat/scene/digest.h"

#include <sodium.h>

enum { PIECES = 16, PIECE_BYTES = 32 << 10 };

void digest_add(struct digest *digest, const void *data, size_t bytes)
{
    struct digest key = *digest;
    crypto_generichash(digest->bytes, sizeof digest->bytes, data, bytes, key.bytes,
                       sizeof key.bytes);
}

bool digest_add_file(struct digest *digest, const struct source_file *file, struct error *err)
{
    uint8_t piece[PIECE_BYTES];
    digest_add(digest, &file->bytes, sizeof file->bytes);
    bool is_sampled = file->bytes > (uint64_t)PIECES * PIECE_BYTES;
    for (uint64_t i = 0; i < PIECES && i * PIECE_BYTES < file->bytes; i++) {
        uint64_t at = is_sampled ? i * (file->bytes - PIECE_BYTES) / (PIECES - 1) : i * PIECE_BYTES;
        size_t bytes = MIN(PIECE_BYTES, file->bytes - at);
        if (!source_read_at(file, at, piece, bytes, err))
            return false;
        digest_add(digest, piece, bytes);
    }
    return true;
}
