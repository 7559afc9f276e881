/* The sidecar's child that keeps config.env current and serves the bucket webhook. */
#pragma once

#include "place.h"

#include <stdatomic.h>

typedef enum {
	SCHEME_UNKNOWN,
	SCHEME_HTTP,
	SCHEME_HTTPS
} Scheme;

typedef enum {
	TROUBLE_NONE,
	TROUBLE_NO_SECRET,
	TROUBLE_BAD_SECRET,
	TROUBLE_NOT_WRITTEN,
} Trouble;

/* In memory that all three processes share, so that neither reader ever waits for the writer. */
typedef struct {
	_Atomic Scheme scheme; /* of the first Tenant seen: a pod is replaced when that changes */
	Trouble trouble;
	time_t since;
	Error detail;
} WriterNews;

typedef struct {
	const Place *place;
	WriterNews *news;
	int news_fd; /* an eventfd, raised after each change of the news or of the file */
} Sidecar;

/* A ChildSpec's `run`, with a Sidecar. */
int writer_run(void *sidecar, Loop *loop, Error *err);
