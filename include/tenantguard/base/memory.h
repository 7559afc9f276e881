/*
 * Allocation and scope-exit cleanup.
 *
 * The x allocators end the process when memory runs out. That is safe because every input is capped, and
 * whatever reads untrusted files does so in a child process.
 *
 *     AUTO(cJSON) object = NULL;     a pointer, destroyed at scope exit
 *     SCOPED(Buffer) text = {0};     a value, cleared at scope exit
 *     AUTO_FD fd = open(...);
 *     *out = STEAL(object);          hands ownership over
 */
#pragma once

#include "tenantguard/base/error.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#define DEFINE_AUTO(type, destroy)                             \
	static inline void auto_destroy_##type(type **pointer) \
	{                                                      \
		if (*pointer)                                  \
			destroy(*pointer);                     \
	}
#define DEFINE_SCOPED(type, clear)                          \
	static inline void scoped_clear_##type(type *value) \
	{                                                   \
		clear(value);                               \
	}
#define AUTO(type) __attribute__((cleanup(auto_destroy_##type), unused)) type *
#define SCOPED(type) __attribute__((cleanup(scoped_clear_##type))) type
#define AUTO_FD __attribute__((cleanup(close_fd))) int

#define STEAL(variable)                                   \
	({                                                \
		__typeof__(variable) stolen = (variable); \
		(variable) = (__typeof__(variable)){0};   \
		stolen;                                   \
	})

DEFINE_AUTO(char, free)
DEFINE_AUTO(void, free)

/* Closes *fd if it is open and sets it to -1, keeping errno. */
void close_fd(int *fd);
int steal_fd(int *fd);

/* Passes on a library's allocation, or ends the process if it is NULL. */
void *must_allocate(void *pointer) __attribute__((returns_nonnull));
void *xmalloc(size_t size) __attribute__((returns_nonnull));
void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *xreallocarray(void *items, size_t count, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text) __attribute__((returns_nonnull));
char *xstrndup(const char *text, size_t length) __attribute__((returns_nonnull));
/* Copies `size` bytes and adds a NUL after them. */
char *xmemdup(const void *bytes, size_t size) __attribute__((returns_nonnull));
char *xasprintf(const char *format, ...) PRINTF_LIKE(1) __attribute__((returns_nonnull));
char *xvasprintf(const char *format, va_list arguments)
	__attribute__((format(printf, 1, 0), returns_nonnull));

/* Grows an array that only this function has allocated by one zeroed item, and gives that item's address. */
#define ARRAY_PUSH(items, count)                                           \
	({                                                                 \
		(items) = array_make_room(items, count, sizeof(*(items))); \
		&(items)[(count)++];                                       \
	})
void *array_make_room(void *items, size_t count, size_t size) __attribute__((returns_nonnull));

/* An empty array may be NULL, to which C does not let one add even 0. */
#define ARRAY_EACH(type, name, items, count) \
	for (type *name = items; name && name < (items) + (count); name++)
