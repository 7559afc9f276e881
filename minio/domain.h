/* The entries of a Tenant's `features.domains`, read as the operator reads them. Results are the caller's to
 * free. */
#pragma once

/* The entry itself when it begins with "http", even as in "httpd.example.com"; otherwise with the scheme in
 * front. */
char *minio_domain_url(const char *entry, const char *scheme);

/* Up to the first colon, and possibly empty. NULL for a URL that the operator skips as malformed. */
char *minio_domain_host(const char *url);
