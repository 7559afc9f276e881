#include "name_lookup.h"

#include "tenantguard/buffer.h"

#include <errno.h>
#include <event2/dns.h>
#include <netdb.h>
#include <sys/socket.h>

#define ADDRESSES_MAX 8

struct Resolver {
	struct evdns_base *dns;
};

struct Lookup {
	LookupDone *done;
	void *arg;
	char *host;
};

Resolver *resolver_new(Loop *loop)
{
	Resolver *resolver = xmalloc(sizeof(*resolver));

	resolver->dns = must_allocate(evdns_base_new(loop, EVDNS_BASE_DISABLE_WHEN_INACTIVE));
	/* Without the file, names in /etc/hosts still resolve, and the others fail when they are asked for.
	 */
	evdns_base_resolv_conf_parse(resolver->dns, DNS_OPTIONS_ALL, "/etc/resolv.conf");
	/* Some caches answer in lower case, which would count as a forgery. */
	evdns_base_set_option(resolver->dns, "randomize-case", "0");
	return resolver;
}

void resolver_free(Resolver *resolver)
{
	if (!resolver)
		return;
	evdns_base_free(resolver->dns, 0);
	free(resolver);
}

static void list_addresses(const struct addrinfo *entry, Buffer *list)
{
	for (int count = 0; entry && count < ADDRESSES_MAX; entry = entry->ai_next, count++) {
		char text[NI_MAXHOST];
		bool is_ipv6 = entry->ai_family == AF_INET6;

		if (getnameinfo(entry->ai_addr, entry->ai_addrlen, text, sizeof(text), NULL, 0,
		                NI_NUMERICHOST) == 0)
			buffer_printf(list, "%s%s%s%s", list->size ? "," : "", is_ipv6 ? "[" : "", text,
			              is_ipv6 ? "]" : "");
	}
}

static void on_answer(int result, struct addrinfo *entries, void *arg)
{
	Lookup *lookup = arg;
	SCOPED(Buffer) addresses = {0};
	Error err;

	list_addresses(entries, &addresses);
	if (entries)
		evutil_freeaddrinfo(entries);
	error_set(&err, EHOSTUNREACH, "cannot look up %s: %s", lookup->host, evutil_gai_strerror(result));
	if (lookup->done)
		lookup->done(lookup->arg, addresses.data, addresses.data ? NULL : &err);
	free(lookup->host);
	free(lookup);
}

Lookup *lookup_start(Resolver *resolver, const char *host, LookupDone *done, void *arg)
{
	const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_protocol = IPPROTO_TCP};
	Lookup *lookup = xmalloc(sizeof(*lookup));

	*lookup = (Lookup){done, arg, xstrdup(host)};
	return evdns_getaddrinfo(resolver->dns, host, NULL, &hints, on_answer, lookup) ? lookup : NULL;
}

void lookup_abandon(Lookup *lookup)
{
	/* It ends by the resolver's own time limit, and frees itself then. */
	if (lookup)
		lookup->done = NULL;
}
