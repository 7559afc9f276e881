/* Carries the difference between two values into the text of the first. */
#pragma once

#include "documents.h"

/* Appends the new text of the document to `out`. Nothing may have been removed from `before`. */
int splice_document(const Source *source, const cJSON *before, const cJSON *after, Buffer *out, Error *err);
