/* An intrusive, circular, doubly linked list. The head is a link that belongs to no item. */
#pragma once

#include "base/common.h"

struct link {
    struct link *previous, *next;
};

#define LIST_ITEM(link, type, member) ((type *)(void *)((char *)(link)-offsetof(type, member)))

/* The body may remove `at`, and no other link. */
#define LIST_EACH(at, head)                                                                        \
    for (struct link * (at) = (head)->next, *at##_next = (at)->next; (at) != (head);               \
         (at) = at##_next, at##_next = (at)->next)

static inline void list_init(struct link *head) { head->previous = head->next = head; }
static inline bool list_is_empty(const struct link *head) { return head->next == head; }

static inline void list_append(struct link *head, struct link *link)
{
    *link = (struct link){.previous = head->previous, .next = head};
    head->previous->next = link;
    head->previous = link;
}

/* Also accepts a link that was removed before. */
static inline void list_remove(struct link *link)
{
    link->previous->next = link->next;
    link->next->previous = link->previous;
    list_init(link);
}

/* Removes the first link of a list that is not empty. */
static inline struct link *list_pop(struct link *head)
{
    struct link *first = head->next;
    head->next = first->next;
    first->next->previous = head;
    list_init(first);
    return first;
}
