/* Decoded photographs, within a bound on their memory. Training visits every view once a pass, so
 * recency says nothing: a fixed set stays, and the others pass through, decoded ahead by threads
 * of the cache's own.
 * Ownership: it borrows the source and the recipes. Threads: any. */
#pragma once

#include "splat/scene/recipe.h"

struct photo_cache;

/* Half of the memory that this process may use. */
uint64_t photo_cache_usual_bytes(void);

/* How many threads may follow these recipes at once. */
unsigned photo_cache_threads(const struct recipe *recipes, size_t count, uint64_t capacity_bytes);

/* `decoded` is NULL, or has every photograph; the cache takes their pixels if it opens. */
MUST_CHECK bool photo_cache_open(const struct source *source, const struct recipe *recipes,
                                 size_t count, struct photo *decoded, uint64_t capacity_bytes,
                                 struct photo_cache **out, struct error *err);
void photo_cache_close(struct photo_cache *cache); /* Ends all loans. Accepts NULL. */

/* As scene.h describes them. */
MUST_CHECK bool photo_cache_borrow(struct photo_cache *cache, size_t view, struct photo *out,
                                   struct error *err);
void photo_cache_return(struct photo_cache *cache, size_t view);
void photo_cache_expect(struct photo_cache *cache, size_t view);
bool photo_cache_keeps(const struct photo_cache *cache, size_t view);

/* The most that its photographs have taken at once. Only loans can take it past the capacity. */
uint64_t photo_cache_peak_bytes(struct photo_cache *cache);
